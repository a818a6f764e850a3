//! Imports point one way: the order of the table in docs/architecture.md.

#![cfg(test)]

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

#[test]
fn a_module_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let first_cells = page.lines().filter(|line| line.starts_with("| `")).filter_map(|line| line.split('|').nth(1));
    let order: Vec<&str> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let rank = |module: &str| order.iter().position(|known| *known == module);
    let mut faults = Vec::new();
    for file in WalkDir::new(root.join("src")).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let path = file.path().strip_prefix(root.join("src")).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        if matches!(module, "lib" | "main") || path.iter().any(|part| part == "tests") {
            continue;
        }
        let own = rank(module).unwrap_or_else(|| panic!("the table lacks {module}"));
        let text = fs::read_to_string(file.path()).unwrap();
        for rest in text.split("#[cfg(test)]\nmod tests {").next().unwrap().split("crate::").skip(1) {
            let names = rest
                .strip_prefix('{')
                .map_or(rest.split(|c: char| !c.is_alphabetic()).next(), |list| list.split('}').next());
            let below = names.unwrap().split(", ").filter(|used| rank(used).is_some_and(|used| used > own));
            faults.extend(below.map(|used| format!("{} uses {used}", path.display())));
        }
    }
    assert_eq!(faults, [""; 0]);
}
