//! The `download` event. The browser writes the file, and Lab reads and removes it.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::download_folders::{behavior, cancel};
use super::frame::Frame;
use super::listeners::{DOWNLOAD, Notice};
use super::protocol::BROWSER;
use super::protocol::events::{DownloadBegan, DownloadProgress};
use super::queue::Queue;
use super::rules;
use crate::fql::value::{Next, Subscription};
use crate::fql::{Error, Result, Value};
use crate::html::address;
use crate::limits;
use crate::lock::lock;

pub struct Downloads {
    queue: Queue,
    context: String,
    folder: PathBuf,
    unfinished: Vec<DownloadBegan>,
}

impl Downloads {
    pub fn new(frame: &Frame) -> Result<Self> {
        let (tab, context) = (&frame.tab, frame.tab.context());
        if tab.router.is_elsewhere {
            return Err(Error::runtime("a download needs a browser on this machine")
                .note("use --browser in place of --cdp, or fetch the link with DOWNLOAD"));
        }
        let folder = lock(&tab.router.download_folders).acquire(&context).map_err(|error| {
            Error::runtime(format_args!("cannot make a folder for downloads: {error}"))
        })?;
        let queue = Queue::new(frame, DOWNLOAD);
        let downloads = Self { queue, context, folder, unfinished: Vec::new() };
        tab.commands(BROWSER, [behavior(&downloads.context, Some(&downloads.folder))])?;
        Ok(downloads)
    }

    /// Gives the event once a download is whole.
    fn advance(&mut self, progress: &DownloadProgress) -> Result<Option<Value>> {
        let Some(index) = self.unfinished.iter().position(|it| it.guid == progress.guid) else {
            return Ok(None);
        };
        let url = address::display(&self.unfinished[index].url);
        let failed = |reason: &dyn std::fmt::Display| format!("cannot download {url}: {reason}");
        let limit = self.queue.frame.tab.client.policy().max_response_size;
        let size = progress.total_bytes.max(progress.received_bytes) as usize;
        if size > limit {
            return Err(Error::surroundings(failed(&format_args!(
                "it is past the limit of {limit} bytes (see --policy-http-max-response-size)"
            ))));
        }
        // It will be in memory, so the disk never holds more than that would.
        limits::reserve(size)?;
        match progress.state.as_str() {
            "completed" => {}
            "canceled" => return Err(Error::surroundings(failed(&"it broke off"))),
            _ => return Ok(None),
        }
        let download = self.unfinished.remove(index);
        // The browser may be somebody else's, so its id is not trusted as a path.
        let path = self.folder.join(download.guid.replace(['/', '\\', '.'], ""));
        let mut body = Vec::with_capacity(size);
        let read =
            fs::File::open(&path).and_then(|file| file.take(limit as u64).read_to_end(&mut body));
        let _ = fs::remove_file(&path);
        read.map_err(|error| {
            Error::runtime(failed(&error)).note("the browser must share its files with Lab")
        })?;
        Ok(Some(Value::object([
            ("name", download.suggested_filename.into()),
            ("body", body.into()),
        ])))
    }
}

impl Subscription for Downloads {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let end = Instant::now() + timeout;
        while let Some(notice) = self.queue.take(end)? {
            match notice {
                Notice::DownloadBegan(download) => {
                    let allowed = rules::check_url(&self.queue.frame.tab.client, &download.url);
                    self.unfinished.push(download);
                    allowed?;
                }
                Notice::DownloadProgress(progress) => {
                    if let Some(event) = self.advance(&progress)? {
                        return Ok(Next::Event(event));
                    }
                }
                _ => {}
            }
        }
        Ok(Next::Pending)
    }
}

impl Drop for Downloads {
    fn drop(&mut self) {
        let (router, watch) = (&self.queue.frame.tab.router, &self.queue.frame.tab.watch);
        while let Some(notice) = watch.state().listeners.take(self.queue.key) {
            if let Notice::DownloadBegan(download) = notice {
                self.unfinished.push(download);
            }
        }
        for download in &self.unfinished {
            router.send(BROWSER, &cancel(&self.context, &download.guid));
        }
        // Held until the browser is told, so that this cannot undo another test's later command.
        let mut folders = lock(&router.download_folders);
        if folders.release(&self.context) {
            router.send(BROWSER, &behavior(&self.context, None));
        }
    }
}
