//! Links the system's PROJ, the one that GDAL loads. Left to itself, `proj-sys` would build a second.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Err(error) = pkg_config::Config::new().atleast_version("8.0").probe("proj") {
        println!("cargo::error=PROJ 8 or later was not found: install libproj-dev, or run `make setup`");
        eprintln!("{error}");
    }
}
