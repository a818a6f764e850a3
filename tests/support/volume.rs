//! Files laid out as the kubelet lays out a Secret or a ConfigMap.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Writes a new hidden folder and swaps the `..data` link, through which each file's own link leads, over to it.
pub fn project(volume: &Path, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) {
    fs::create_dir_all(volume).unwrap();
    let previous = fs::canonicalize(volume.join("..data"));
    let generation = tempfile::TempDir::with_prefix_in("..", volume).unwrap().keep();
    for (name, contents) in files {
        fs::write(generation.join(name), contents).unwrap();
    }
    symlink(generation.file_name().unwrap(), volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    for (name, _) in files.iter().filter(|(name, _)| !volume.join(name).is_symlink()) {
        symlink(Path::new("..data").join(name), volume.join(name)).unwrap();
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(previous).unwrap();
    }
}
