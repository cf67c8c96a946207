//! Real programs under `strace`, and the states that their system calls allow.

use std::collections::BTreeSet;
use std::process::Command;

use stocktake_disk::{Disk, Loss, Recorder, Tree};

/// The disk after Python has run `script` in a folder that holds the file `old`.
#[cfg(test)]
fn after(script: &str) -> Disk {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    std::fs::write(top.join("old"), "before").unwrap();
    let mut disk = Disk::new(&top, &Tree::read(&top).unwrap());
    let prelude = "import os, sys\n\
        p = lambda name: os.path.join(sys.argv[1], name)\n\
        new = lambda name, more=0: os.open(p(name), os.O_WRONLY | os.O_CREAT | more)\n\
        sync = lambda name: os.fsync(os.open(p(name), os.O_RDONLY))\n";
    let mut python = Command::new("python3");
    python.args(["-I", "-S", "-c", &format!("{prelude}{script}")]).arg(&top);
    let mut recorder = Recorder::new().unwrap();
    assert!(recorder.wrap(&python).status().unwrap().success());
    recorder.play_into(&mut disk).unwrap();
    let real = Tree::read(&top).unwrap();
    assert_eq!(disk.tree(disk.end(), None), real, "{script}");
    let cut = disk.tree(disk.end(), Some(Loss(0)));
    cut.replace(&real, &top).unwrap();
    assert_eq!(Tree::read(&top).unwrap(), cut);
    disk
}

/// What a power cut at the end can leave at `path`, with "-" for nothing.
fn fates(disk: &Disk, path: &str) -> String {
    let fate = |loss| match disk
        .tree(disk.end(), Some(Loss(loss)))
        .0
        .remove(path.as_ref() as &std::path::Path)
    {
        Some(bytes) => format!("[{}]", String::from_utf8_lossy(&bytes.unwrap_or_default())),
        None => "-".into(),
    };
    (0..200).map(fate).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
#[ignore = "needs strace and Python"]
fn a_power_cut_takes_only_what_no_sync_has_covered() {
    let write = "f = new('t'); os.write(f, b'data')\n";
    let cases = [
        ("", "t", "-[][da][data]"),
        ("os.fsync(f)", "t", "-[data]"),
        ("sync('')", "t", "[][da][data]"),
        ("os.fdatasync(f); sync('')", "t", "[data]"),
        ("os.sync()", "t", "[data]"),
        ("os.rename(p('t'), p('old')); sync('')", "old", "[][da][data]"),
        ("os.fsync(f); os.rename(p('t'), p('old'))", "old", "[before][data]"),
        ("os.unlink(p('old'))", "old", "-[before]"),
        ("os.mkdir(p('d')); os.fsync(f); os.link(p('t'), p('d/n')); sync('d')", "d/n", "-[data]"),
        (
            "os.mkdir(p('d')); os.fsync(f); os.link(p('t'), p('d/n')); sync('d'); sync('')",
            "d/n",
            "[data]",
        ),
        ("os.write(new('s', os.O_SYNC), b'safe'); sync('')", "s", "[safe]"),
    ];
    for (then, path, expected) in cases {
        assert_eq!(fates(&after(&format!("{write}{then}")), path), expected, "{then}");
    }
}

#[test]
#[ignore = "needs strace and Python"]
fn a_kill_leaves_what_had_been_done_before_each_call() {
    let disk = after("os.write(new('old', os.O_TRUNC), b'after'); os.unlink(p('old'))");
    let old = |at| disk.tree(at, None).0.into_values().flatten().next();
    let expected = [Some("before"), Some(""), Some("after"), None];
    assert_eq!([0, 1, 2, 3].map(old), expected.map(|text| text.map(Vec::from)));
    assert_eq!(disk.call(1), Some(("write", "old".as_ref())));
    assert_eq!(disk.tree(1, None).damage(&disk.tree(2, None)), [("old".as_ref(), "is empty")]);
}

#[test]
#[ignore = "needs strace and Python"]
fn every_usual_way_to_write_is_followed() {
    let disk = after(
        "import shutil, threading\n\
         f = new('é, \"x\") = 1'); os.writev(f, [b'a, ', b'\\xff\\n']); os.pwrite(f, b'q', 9)\n\
         os.lseek(f, 1, 0); os.write(f, b'z'); os.ftruncate(f, 12); os.write(new('old', os.O_APPEND), b'!')\n\
         t = threading.Thread(target=lambda: os.write(os.dup(new('thread')), b'1')); t.start(); t.join()\n\
         os.makedirs(p('d/e')); new('d/e/f'); os.rename(p('d/e'), p('d/../e')); shutil.rmtree(p('e'))\n\
         f = os.open(p('d'), os.O_TMPFILE | os.O_WRONLY); os.write(f, b'unnamed')\n\
         os.link(f'/proc/self/fd/{f}', p('named'), src_dir_fd=f); os.truncate(p('named'), 2)",
    );
    assert_eq!(disk.tree(disk.end(), None).0.len(), 5);
}
