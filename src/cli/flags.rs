//! The one table of flags. Parsing, `LAB_*` variables, `--help` and the manual all follow it.

use super::Command;

#[derive(Debug)]
pub struct Flag {
    pub name: &'static str,
    /// A second name, or empty.
    pub alias: &'static str,
    pub kind: Kind,
    /// What `--help` calls the value.
    pub placeholder: &'static str,
    /// The value when the flag is not set, as a user would write it, or empty.
    pub default: &'static str,
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Switch,
    /// A whole number that is not negative.
    Number,
    /// A number of bytes, with an optional unit.
    Size,
    Duration,
    Text,
    /// Repeatable, and split at commas outside brackets.
    List,
    /// Repeatable `name:<JSON>` entries, split at commas outside JSON.
    Pairs,
}

pub struct Group {
    pub title: &'static str,
    pub commands: &'static [Command],
    pub flags: &'static [&'static Flag],
}

impl Flag {
    pub fn variable(&self) -> String {
        format!("LAB_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }

    /// The flag as the help shows it: `-t, --timeout SECONDS`.
    pub fn usage(&self) -> String {
        let alias = match self.alias.len() {
            0 => String::new(),
            1 => format!("-{}, ", self.alias),
            _ => format!("--{}, ", self.alias),
        };
        format!("{alias}--{} {}", self.name, self.placeholder).trim_end().to_owned()
    }
}

pub fn groups_of(command: Command) -> impl Iterator<Item = &'static Group> {
    GROUPS.iter().copied().filter(move |group| group.commands.contains(&command))
}

pub fn flags_of(command: Command) -> impl Iterator<Item = &'static Flag> {
    groups_of(command).flat_map(|group| group.flags.iter().copied())
}

/// Flags that upstream once had, each with what to use now.
pub const REMOVED: &[(&str, &str)] = &[
    ("runtime-endpoint", "--runtime=wire+tcp://127.0.0.1:<port>"),
    ("runtime-connect-timeout", "--runtime-option='connect-timeout:\"10s\"'"),
    ("rp", "--runtime-option"),
];

macro_rules! table {
    ($($group:ident $title:literal [$($command:ident),+] {
        $($id:ident $name:literal $alias:literal $kind:ident $placeholder:literal $default:literal
            $help:literal;)+
    })+) => {
        $($(pub static $id: Flag = Flag {
            name: $name,
            alias: $alias,
            kind: Kind::$kind,
            placeholder: $placeholder,
            default: $default,
            help: $help,
        };)+)+
        $(pub static $group: Group =
            Group { title: $title, commands: &[$(Command::$command),+], flags: &[$(&$id),+] };)+
        pub static GROUPS: &[&Group] = &[$(&$group),+];
    };
}

// Each row: constant, name, alias, kind, placeholder, default, help.
table! {
    SELECTION "Selecting tests" [Run, Check] {
        FILES "files" "f" List "LOCATION" "" "A file, folder, glob or URL with tests";
        INCLUDE "include" "" List "GLOB" "" "Take only the tests that match";
        EXCLUDE "exclude" "" List "GLOB" "" "Leave out the tests that match";
        SHARD "shard" "" Text "I/N" "" "Take part I of N, counting from 1";
        LIST "list" "" Switch "" "" "Print the selected tests and stop";
    }
    RUNNING "Running" [Run] {
        CONCURRENCY "concurrency" "c" Number "N" "1" "How many tests run at once";
        ATTEMPTS "attempts" "a" Number "N" "1" "How often a failing run is tried in all";
        TIMES "times" "" Number "N" "1" "How often each test must pass";
        TIMES_INTERVAL "times-interval" "" Number "SECONDS" "0" "Pause between repeats and retries";
        FAIL_FAST "fail-fast" "" Switch "" "" "Start no more tests after a failure";
        FAIL_ON_FLAKY "fail-on-flaky" "" Switch "" "" "Fail a test that passed only on a retry";
        UPDATE_SNAPSHOTS "update-snapshots" "" Switch "" "" "Write snapshots from the results";
    }
    REPORTS "Reports" [Run] {
        REPORTER "reporter" "" Text "NAME" "console" "console, simple, json or github";
        JUNIT "junit" "" Text "FILE" "" "Also write a JUnit XML report";
        ARTIFACTS "artifacts" "" Text "DIR" "" "Save the open pages of failed tests here";
    }
    SCRIPT "Script" [Eval] {
        EXPRESSION "expression" "e" Text "TEXT" "" "The script itself, in place of a file";
        JSON_ERRORS "json-errors" "" Switch "" "" "Write each error to stderr as a line of JSON";
    }
    EXECUTION "Execution" [Run, Eval] {
        TIMEOUT "timeout" "t" Number "SECONDS" "30" "Time limit of one attempt";
        MAX_MEMORY "max-memory" "" Size "SIZE" "1GiB" "Memory limit of one attempt";
        VERBOSE "verbose" "" Switch "" "" "Show PRINT output and HTTP requests";
    }
    PARAMETERS "Parameters" [Run, Eval] {
        PARAM "param" "p" Pairs "NAME:VALUE" "" "Set @NAME to a JSON value or plain text";
        PARAM_FILE "param-file" "" List "FILE" "" "Read parameters from JSON or YAML";
        PARAM_BIND "param-bind" "" List "PATH=@SOURCE" "" "Set a parameter from another one";
        SECRET "secret" "" List "NAME" "" "Set @NAME from the environment, and mask it";
    }
    RUNTIMES "Runtime" [Run, Eval, Version] {
        RUNTIME "runtime" "r" Text "TARGET" "builtin"
            "builtin, an HTTP(S) URL, bin:PATH or wire+tcp://127.0.0.1:PORT";
        RUNTIME_OPTION "runtime-option" "" Pairs "NAME:JSON" "" "Configure the runtime's adapter";
        RUNTIME_PARAM "runtime-param" "" Pairs "NAME:JSON" ""
            "A shared parameter, or flags, for a bin: runtime";
    }
    BROWSERS "Browser" [Run, Eval] {
        CDP "cdp" "" Text "URL" "" "Address of a running browser";
        BROWSER "browser" "" Text "PATH" "" "A browser for Lab to start";
    }
    FIXTURES "Fixtures" [Run] {
        SERVE "serve" "" List "DIR[@ALIAS][:PORT]" "" "Serve a folder as @lab.static.ALIAS";
    }
    FOLDERS "Folders" [Serve] {
        STATIC "static" "" List "DIR[@ALIAS][:PORT]" "" "Serve a folder";
    }
    MOCKS "Mocks" [Run, Serve, Check] {
        MOCK "mock" "" List "FILE[@ALIAS][:PORT]" "" "Mock an OpenAPI spec as @lab.mock.ALIAS";
    }
    SERVERS "Server addresses" [Run, Serve] {
        SERVE_BIND "serve-bind" "" Text "HOST" "" "The interface that servers listen on";
        SERVE_HOST "serve-host" "" Text "HOST" "" "The host in the servers' URLs";
    }
    WAITING "Waiting for services" [Run] {
        WAIT "wait" "w" List "URL" "" "Wait until this service answers";
        WAIT_TIMEOUT "wait-timeout" "wt" Number "SECONDS" "5" "Length of one round of waiting";
        WAIT_ATTEMPTS "wait-attempts" "" Number "N" "5" "How many rounds to wait";
    }
    FILE_POLICY "File policy" [Run, Eval] {
        POLICY_FS_ROOT "policy-fs-root" "" Text "DIR" "." "The folder that scripts may use";
        POLICY_FS_READ_ONLY "policy-fs-read-only" "" Switch "" "" "Refuse writes";
    }
    HTTP_POLICY "HTTP policy" [Run, Eval] {
        POLICY_HTTP_ALLOWED_SCHEMES "policy-http-allowed-schemes" "" List "SCHEME" "http,https"
            "Allowed URL schemes";
        POLICY_HTTP_ALLOWED_METHODS "policy-http-allowed-methods" "" List "METHOD"
            "GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS" "Allowed methods";
        POLICY_HTTP_ALLOWED_HOSTS "policy-http-allowed-hosts" "" List "HOST[:PORT]" ""
            "Allow only these hosts";
        POLICY_HTTP_BLOCKED_HOSTS "policy-http-blocked-hosts" "" List "HOST[:PORT]" ""
            "Refuse these hosts";
        POLICY_HTTP_ALLOW_LOCALHOST "policy-http-allow-localhost" "" Switch "" ""
            "Allow loopback addresses";
        POLICY_HTTP_ALLOW_PRIVATE_NETWORKS "policy-http-allow-private-networks" "" Switch "" ""
            "Allow private addresses";
        POLICY_HTTP_ALLOW_LINK_LOCAL "policy-http-allow-link-local" "" Switch "" ""
            "Allow link-local addresses";
        POLICY_HTTP_DEFAULT_HEADERS "policy-http-default-headers" "" Text "JSON" ""
            "Headers for every request, as an object of strings";
        POLICY_HTTP_BLOCKED_REQUEST_HEADERS "policy-http-blocked-request-headers" "" List "NAME" ""
            "Headers that scripts may not send";
        POLICY_HTTP_TIMEOUT "policy-http-timeout" "" Duration "DURATION" "30s"
            "Time limit of one request";
        POLICY_HTTP_NO_TIMEOUT "policy-http-no-timeout" "" Switch "" ""
            "Lift the time limit of a request";
        POLICY_HTTP_MAX_REQUEST_SIZE "policy-http-max-request-size" "" Size "SIZE" "16MiB"
            "Largest request body";
        POLICY_HTTP_UNLIMITED_REQUEST_SIZE "policy-http-unlimited-request-size" "" Switch "" ""
            "Lift the limit on request bodies";
        POLICY_HTTP_MAX_RESPONSE_SIZE "policy-http-max-response-size" "" Size "SIZE" "16MiB"
            "Largest response body";
        POLICY_HTTP_UNLIMITED_RESPONSE_SIZE "policy-http-unlimited-response-size" "" Switch "" ""
            "Lift the limit on response bodies";
        POLICY_HTTP_MAX_RESPONSE_HEADER_SIZE "policy-http-max-response-header-size" "" Size "SIZE"
            "1MiB" "Largest response header";
        POLICY_HTTP_FOLLOW_REDIRECTS "policy-http-follow-redirects" "" Switch "" "true"
            "Follow redirects";
        POLICY_HTTP_MAX_REDIRECTS "policy-http-max-redirects" "" Number "N" "10"
            "Most redirects to follow";
    }
}
