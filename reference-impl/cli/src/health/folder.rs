//! Folders in which an exclusive create is not exclusive.

use std::path::Path;

/// How sync clients name their folders, in lower case. Some add " - Company" or " (Personal)".
const SYNCED_NAMES: [&str; 9] = [
    "dropbox",
    "onedrive",
    "google drive",
    "googledrive",
    "my drive",
    "icloud drive",
    "iclouddrive",
    "mobile documents",
    "nextcloud",
];
/// What sync clients keep at the top of their folders.
const SYNCED_MARKS: [&str; 3] = [".dropbox.cache", ".stfolder", ".sync"];
const SHARED_KINDS: [&str; 11] = [
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "9p",
    "fuse.sshfs",
    "fuse.rclone",
    "fuse.s3fs",
    "fuse.gcsfuse",
    "fuse.blobfuse2",
    "davfs",
];

fn is_synced(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named = |known: &&str| {
        name.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '-']))
    };
    SYNCED_NAMES.iter().any(is_named)
        || folder.ends_with("Library/CloudStorage")
        || SYNCED_MARKS.iter().any(|mark| folder.join(mark).is_dir())
}

/// The kind of file system that holds `folder`, by a table in the form of `/proc/self/mounts`.
fn kind_of<'a>(folder: &Path, mounts: &'a str) -> Option<&'a str> {
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?.replace("\\040", " "), fields.next()?))
    });
    let holders = mounts.filter(|(point, _)| folder.starts_with(point));
    holders.max_by_key(|(point, _)| point.len()).map(|(_, kind)| kind)
}

/// What makes `folder` unfit for a catalog, if anything seems to.
pub fn hazard(folder: &Path) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    if folder.ancestors().any(is_synced) {
        Some("a synced folder".into())
    } else if folder.to_string_lossy().starts_with(r"\\?\UNC\") {
        Some("a network share".into())
    } else {
        let kind = kind_of(&folder, &mounts).filter(|kind| SHARED_KINDS.contains(kind))?;
        Some(format!("a network share ({kind})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_mount_decides() {
        let mounts = "/dev/a / ext4 rw 0 0\nfiler:/x /mnt/team\\040share nfs4 rw 0 0\n";
        assert_eq!(kind_of(Path::new("/mnt/team share/stats"), mounts), Some("nfs4"));
        assert_eq!(kind_of(Path::new("/mnt/team shared"), mounts), Some("ext4"));
    }
}
