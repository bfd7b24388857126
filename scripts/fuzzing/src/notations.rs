//! The small notations: server entries, URLs and locations, parameters, and date layouts.

use jiff::tz::Offset;
use lab::case::params;
use lab::config::{Arguments, Command, Config, flags};
use lab::data::{Data, Map};
use lab::date_layout;
use lab::net::{self, Dependency, HostRule, Url, form};
use lab::runtime::target;
use lab::serve::{Entry, Hosts, ServerKind};
use lab::session::Parts;

use crate::location::Location;
use crate::{Target, lines, listed};

pub const ENTRIES: Target = Target {
    name: "entries",
    run: entries,
    seeds: || listed(&["./dist@app:8080\n0.0.0.0\nlab.test", "mocks/users.yaml\n[::1]", "a:b@c"]),
    words: || "@ : :65535 :65536 :0 / .. .yaml [ ] :: é".into(),
};

fn entries(input: &[u8]) {
    let [text, bind, advertised] = lines(input);
    let _ = Hosts::new(Some(&bind), Some(&advertised));
    for kind in [ServerKind::Static, ServerKind::Mock] {
        let Ok(entry) = Entry::parse(kind, &text) else { continue };
        let path = entry.path.to_str().expect("a path from text is text");
        assert!(text.starts_with(path) && !path.is_empty() && entry.port != Some(0));
        // A path that ends like a port cannot be followed by an alias.
        if !path.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with(':') {
            let port = entry.port.map(|port| format!(":{port}")).unwrap_or_default();
            let full = format!("{path}@{}{port}", entry.alias);
            assert_eq!(Entry::parse(kind, &full).as_ref(), Ok(&entry));
        }
    }
}

pub const URLS: Target = Target {
    name: "urls",
    run: urls,
    seeds: || {
        listed(&[
            "https://user:word@lab.test:8443/a/b c?d=é#e\n../f/./g?h",
            "http://[::ffff:127.0.0.1]:80\n//0x7f.1/",
            "git+ssh://git@lab.test/r.git@v1//tests?filter={a,b}*.fql\ndata:text/html,<p>",
            "git+file:///a%20b@v1//c\n?a=1&b",
            "wire+tcp://127.0.0.1:1\nbin://a",
        ])
    },
    words: || {
        "http:// git+http:// git+file:// redis:// localhost // /../ /./ .git@ ?filter= %2e %40 %ff \
         [::1] 0x 4294967296 :65536 *. ** é"
            .into()
    },
};

fn urls(input: &[u8]) {
    let [text, reference] = lines(input);
    let _ = (Dependency::parse(&text), HostRule::parse(&text), target::Target::parse(&text));
    let _ = (Location::parse(&text), lab::source::scheme(&text), net::without_credentials(&text));
    assert_eq!(form::unescape(&String::from_iter(form::escape(&reference))), reference);
    let Ok(base) = Url::parse(&text) else { return };
    for url in [base.join(&reference).ok(), Some(base)].into_iter().flatten() {
        let _ = (url.address(), url.credentials(), form::decode(url.query().unwrap_or("")).count());
        let shown = url.to_string();
        let again = Url::parse(&shown).expect("a URL that is shown can be read");
        assert_eq!((again.host(), again.port()), (url.host(), url.port()), "{shown}");
        assert_eq!(again.credentials(), None, "{shown}");
        if !url.host().is_empty() {
            assert_eq!(again.to_string(), shown);
            assert!(url.request_target().bytes().all(|byte| byte.is_ascii_graphic()), "{shown}");
        }
    }
}

pub const PARAMETERS: Target = Target {
    name: "parameters",
    run: parameters,
    seeds: || {
        listed(&[
            "a:{\"b\":[1,\"x,y\"]},c:text,d:12345678901234567890\nx.y=@a.b,z=@c\n--max-memory=5MiB",
            "a:\"\\\"\",b:-1.5e3\na.c = @b\n-p a:1 --timeout 3 --serve=a,b -- x",
        ])
    },
    words: || {
        let names = flags::flags_of(Command::Run).map(|flag| format!(" --{}=", flag.name));
        names.collect::<String>() + r#" =@ lab null true \" \u :{ :[ 1e999 18446744073709551616"#
    },
};

fn parameters(input: &[u8]) {
    let [pairs, bindings, others] = lines(input);
    let words = ["--param", &pairs, "--param-bind", &bindings].into_iter();
    let parser = lexopt::Parser::from_args(words.chain(others.split_whitespace()));
    let Some(arguments) = Arguments::parse(Command::Run, parser) else { return };
    let config = Config::without_project(Command::Run, &arguments);
    let parts = config.check().and_then(|()| config.session());
    let Ok(Parts { params: values, bindings, .. }) = parts else { return };
    for value in values.values() {
        assert_eq!(params::parse_value(&value.to_string()).as_ref(), Ok(value));
    }
    let mut bound = values.clone();
    let _ = bindings.apply(&mut bound, &Map::new(), |_| true);
    assert!(keeps(&bound.into(), &values.into()), "a binding replaces no value");
}

fn keeps(after: &Data, before: &Data) -> bool {
    match before {
        Data::Object(fields) if after.is_object() => {
            fields.iter().all(|(key, old)| after.get(key).is_some_and(|new| keeps(new, old)))
        }
        _ => after == before,
    }
}

pub const DATES: Target = Target {
    name: "dates",
    run: dates,
    seeds: || {
        listed(&[
            "2006-01-02T15:04:05.999Z07:00\n2024-02-29T23:59:59.5+14:00",
            "Monday, January _2 06 3:4:5 PM MST\nFriday, March  1 99 1:2:3 AM GMT+3",
            "__2 2006 -07:00:00 ,000\n366 2000 -23:59:59 ,123",
        ])
    },
    words: || {
        "2006 06 01 02 _2 __2 002 15 03 04 05 PM pm Jan January Mon Monday MST Z07 Z0700 -07:00 \
         -070000 .000 ,999 GMT UTC 9999 0000 +24 60 Dec é"
            .into()
    },
};

fn dates(input: &[u8]) {
    const COMPLETE: &str = "2006-01-02 15:04:05.999999999 Z07:00:00";
    let [layout, text] = lines(input);
    let (moment, offset) = match date_layout::parse(&layout, &text) {
        Ok(parsed) => parsed,
        Err(reason) => {
            assert_eq!(reason.to_string().lines().count(), 1, "{reason}");
            (jiff::civil::DateTime::MAX, Offset::UTC)
        }
    };
    let _ = date_layout::parse(&layout, &date_layout::format(&layout, moment, offset, None));
    // Go writes a wider range of years and offsets than it reads.
    if moment.year() >= 0 && offset.seconds().abs() < 25 * 3600 {
        let written = date_layout::format(COMPLETE, moment, offset, None);
        assert_eq!(date_layout::parse(COMPLETE, &written), Ok((moment, offset)));
    }
}
