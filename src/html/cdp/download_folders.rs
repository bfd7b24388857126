//! Where the browser may put downloads: a private folder for each context, while a script waits.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use foldhash::HashMap;
use serde_json::json;

use super::rules::Command;
use crate::platform;

#[derive(Default)]
pub struct DownloadFolders {
    /// The profile of a browser that Lab has started. It is removed even if Lab is killed.
    pub profile: Option<PathBuf>,
    /// By context, each with the number of scripts that wait. `keepCookies` pages share a context.
    open: HashMap<String, (PathBuf, usize)>,
}

impl DownloadFolders {
    pub fn acquire(&mut self, context: &str) -> io::Result<PathBuf> {
        if let Some((folder, users)) = self.open.get_mut(context) {
            *users += 1;
            return Ok(folder.clone());
        }
        let name = format!("lab-downloads-{:016x}", getrandom::u64().map_err(io::Error::other)?);
        let parent = self.profile.clone().unwrap_or_else(env::temp_dir);
        let folder = std::path::absolute(parent.join(name))?;
        platform::create_private_folder(&folder)?;
        self.open.insert(context.into(), (folder.clone(), 1));
        Ok(folder)
    }

    /// Whether that was the last user, so that the folder is gone.
    pub fn release(&mut self, context: &str) -> bool {
        let Some((folder, users)) = self.open.get_mut(context) else { return false };
        *users -= 1;
        if *users > 0 {
            return false;
        }
        let _ = fs::remove_dir_all(folder);
        self.open.remove(context);
        true
    }
}

/// The command that allows downloads into a folder, under names of the browser's own making. With
/// no folder it refuses them: a page must not write files, whatever the script clicks.
pub fn behavior(context: &str, folder: Option<&Path>) -> Command {
    let mut params =
        json!({"browserContextId": context, "behavior": "deny", "eventsEnabled": true});
    if let Some(folder) = folder {
        params["behavior"] = "allowAndName".into();
        params["downloadPath"] = folder.to_string_lossy().into();
    }
    ("Browser.setDownloadBehavior", params)
}

pub fn cancel(context: &str, guid: &str) -> Command {
    ("Browser.cancelDownload", json!({"browserContextId": context, "guid": guid}))
}
