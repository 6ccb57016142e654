//! Runs each IR file of `tests/files`. Its comments say what to do:
//!
//! - `; passes: NAME...` runs these passes; `gpu` or `cpu` stands for all that prepare that target.
//! - `; options: NAME...` sets options.
//! - `; check: TEXT` expects the text in the result, after that of the check before it.
//! - `; not: TEXT` expects the text nowhere in the result.

use kilnfort_passes::{Options, Pass, prepare};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::Path;

fn main() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let trials = std::fs::read_dir(folder).unwrap().map(|entry| {
        let path = entry.unwrap().path();
        Trial::test(path.file_stem().unwrap().to_string_lossy().into_owned(), move || run(&path))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn run(path: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let directives = |name: &str| -> Vec<&str> {
        text.lines().filter_map(|line| line.trim_start().strip_prefix(&format!("; {name}: "))).collect()
    };
    let words = |name: &str| directives(name).into_iter().flat_map(str::split_whitespace);

    let mut options = Options::default();
    for name in words("options") {
        if let Some(length) = name.strip_prefix("longest_function=") {
            options.longest_function = Some(length.parse()?);
            continue;
        }
        *match name {
            "optimize" => &mut options.optimize,
            "ieee" => &mut options.ieee,
            "fast_math" => &mut options.fast_math,
            "force_fibers" => &mut options.force_fibers,
            _ => return Err(format!("no option {name}").into()),
        } = true;
    }
    let mut module = kilnfort_ir::parse(&text)?;
    kilnfort_ir::verify(&module)?;
    for name in words("passes") {
        match name {
            "gpu" => module = prepare(module, options).gpu,
            "cpu" => module = prepare(module, options).cpu,
            _ => Pass::named(name).ok_or(format!("no pass {name}"))?.run(&mut module, options),
        }
    }

    let result = module.to_string();
    if directives("check").is_empty() {
        return Err(format!("the file checks nothing of:\n{result}").into());
    }
    let mut rest = result.as_str();
    for check in directives("check") {
        rest = rest.split_once(check).ok_or_else(|| format!("`{check}` is missing or out of order in:\n{result}"))?.1;
    }
    match directives("not").into_iter().find(|text| result.contains(text)) {
        Some(text) => Err(format!("`{text}` is in:\n{result}").into()),
        None => Ok(()),
    }
}
