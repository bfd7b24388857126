//! A browser that Lab starts, with its temporary profile.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use super::lock::lock;
use crate::platform::{self, BrowserProcess};
use crate::text;

/// The headless shell comes first: it starts and opens pages several times faster.
pub const PROGRAMS: [&str; 7] = [
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
];

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-port=0",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    // Nothing but the tests' own traffic.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--disable-breakpad",
    "--metrics-recording-only",
    "--no-pings",
    // Every page is in the foreground, and takes input at once.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--allow-pre-commit-input",
    "--disable-back-forward-cache",
    // The same on every machine, a container included.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    // Saves a hop between processes on every request.
    "--enable-features=NetworkServiceInProcess2",
    // Work that no test needs: each would cost a process or a hidden page for every context.
    // The last would hold the page's timers back for a frame after every click.
    "--disable-features=Translate,MediaRouter,OptimizationHints,HttpsUpgrades,PaintHolding,RenderDocument,\
     AutofillServerCommunication,SpareRendererForSitePerProcess,WebUIOmniboxPopup,\
     WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI,WebUIReloadButton,\
     DeferRendererTasksAfterInput",
];

/// Chrome makes a socket some 45 characters below its temporary folder, and a socket's path is short.
const LONGEST_TEMPORARY_FOLDER: usize = 55;
const KEPT_LINES: usize = 5;

/// Dropping it ends the browser and removes the profile.
pub struct Process {
    _child: BrowserProcess,
    output: Arc<Mutex<Output>>,
}

#[derive(Default)]
struct Output {
    address: Option<String>,
    last_lines: VecDeque<String>,
    has_ended: bool,
}

/// The first of [`PROGRAMS`] in a list of folders such as `PATH`.
pub fn find(folders: &std::ffi::OsStr) -> Option<PathBuf> {
    let in_folders =
        |name: &'static str| env::split_paths(folders).map(move |folder| folder.join(name));
    PROGRAMS.into_iter().flat_map(in_folders).find(|path| path.is_absolute() && path.is_file())
}

impl Process {
    pub fn start(program: &Path) -> io::Result<Self> {
        let name = format!("lab-browser-{:08x}", getrandom::u32().map_err(io::Error::other)?);
        let profile = std::path::absolute(env::temp_dir().join(name))?;
        let mut profile_flag = std::ffi::OsString::from("--user-data-dir=");
        profile_flag.push(&profile);

        let (stderr, child_stderr) = io::pipe()?;
        let mut command = Command::new(program);
        command.args(FLAGS).arg(profile_flag);
        command.args(platform::is_root().then_some("--no-sandbox"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(child_stderr);
        // Or the full browser would keep crash reports in the user's own settings.
        command.env("CHROME_CONFIG_HOME", &profile);
        if profile.as_os_str().len() <= LONGEST_TEMPORARY_FOLDER {
            command.env("TMPDIR", &profile);
        }
        let child = BrowserProcess::spawn(command, profile)?;

        let output = Arc::<Mutex<Output>>::default();
        let written = Arc::clone(&output);
        thread::Builder::new().spawn(move || {
            for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
                let (line, mut output) = (String::from_utf8_lossy(&line), lock(&written));
                if let Some(address) = line.strip_prefix("DevTools listening on ") {
                    output.address = Some(address.trim().into());
                } else if !line.trim().is_empty() {
                    output.last_lines.push_back(text::abbreviate(line.trim(), 300));
                    if output.last_lines.len() > KEPT_LINES {
                        output.last_lines.pop_front();
                    }
                }
            }
            lock(&written).has_ended = true;
        })?;
        Ok(Self { _child: child, output })
    }

    /// Its WebSocket address, once it listens. If it has ended instead, the last that it wrote.
    pub fn address(&self) -> Result<Option<String>, Vec<String>> {
        let output = lock(&self.output);
        if output.has_ended {
            return Err(output.last_lines.iter().cloned().collect());
        }
        Ok(output.address.clone())
    }
}
