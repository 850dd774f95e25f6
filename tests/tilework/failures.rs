//! A run that fails says why, has the right status, and leaves the folder as it was.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_missing_file() {
    Sandbox::town().fails(
        "overlay adresses.shp zones.tab out.shp",
        1,
        &["adresses.shp does not exist", "\"addresses.shp\""],
    );
    Sandbox::town().fails("convert 'sheets/*.shp' out.shp", 1, &["no file matches sheets/*.shp"]);
}

#[test]
fn a_file_cut_off_anywhere() {
    for file in ["addresses.shp", "addresses.shx", "addresses.dbf", "zones.map", "zones.dat", "zones.id"] {
        for share in [0.0, 0.3, 0.7] {
            let sandbox = Sandbox::town();
            sandbox.edit(file, |bytes| bytes.truncate((bytes.len() as f64 * share) as usize));
            sandbox.fails("overlay addresses.shp zones.tab deep/out.shp", 1, &[&file[..6], "cut short"]);
        }
    }
}

#[test]
fn lines_on_the_area_port() {
    let sandbox = Sandbox::town();
    sandbox.layer("roads.shp", Some(26910), &["LINESTRING (0 0,1 1)"]);
    sandbox.fails(
        "overlay addresses.shp roads.shp out.shp",
        2,
        &["the port \"area\" takes areas, but its input has lines"],
    );
}

#[test]
fn an_existing_output_stays_until_a_run_with_overwrite_succeeds() {
    let sandbox = Sandbox::town();
    sandbox.run("convert parcels.shp out.shp");
    sandbox.write("out.QIX", "stale");
    sandbox.fails("overlay addresses.shp zones.tab out.shp", 1, &["out.shp exists already", "--overwrite"]);
    sandbox.fails(
        "convert addresses.shp out.shp --overwrite --where 'ADDR_ID * 9223372036854775807 > 0'",
        1,
        &["verflow"],
    );
    sandbox.layer("plain.shp", None, &["POINT (1 2)"]);
    sandbox.run("convert plain.shp out.shp --overwrite");
    assert_eq!(sandbox.read("out.shp").wkts(), ["POINT (1 2)"]);
    assert!(!sandbox.path("out.prj").exists() && !sandbox.path("out.QIX").exists());
}

#[test]
fn bad_flags() {
    let sandbox = Sandbox::town();
    for flags in
        ["--workers 0", "--workers lots", "--tiles 0x5", "--tiles 999x999", "--memory much", "--boundary maybe"]
    {
        sandbox.fails(
            &format!("overlay addresses.shp zones.tab out.shp {flags}"),
            2,
            &[flags.split(' ').nth(1).unwrap()],
        );
    }
    sandbox.fails("convert addresses.shp out.xyz", 2, &["format of out.xyz is unknown", ".shp"]);
}

/// Runs the town's overlay in tiles, with a shell script as the worker.
fn run_with_worker(
    sandbox: &Sandbox,
    script: &str,
    options: &mut tilework::Options,
) -> tilework::Result<tilework::Report> {
    sandbox.write("script", format!("#!/bin/sh\ncd '{}'\n{script}", sandbox.path("").display()));
    // Copied by another process, or a fork in another test could hold it open for writing.
    std::process::Command::new("cp").args([sandbox.path("script"), sandbox.path("worker")]).status().unwrap();
    std::fs::set_permissions(sandbox.path("worker"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut pipeline = tilework::Pipeline::from_file(project("examples/address-to-zone.toml"))?;
    pipeline.set("output", sandbox.path("out.shp").to_str().unwrap())?;
    (options.tiles, options.workers, options.worker_program) =
        ("2x2".parse()?, "1".parse()?, Some(sandbox.path("worker")));
    tilework::run(&pipeline, options)
}

#[test]
fn a_worker_that_dies_is_replaced_a_few_times() {
    let sandbox = Sandbox::town();
    let error = run_with_worker(&sandbox, "read task; kill -9 $$", &mut Default::default()).err().unwrap();
    assert_says(&error.to_string(), &["tile ", "3 workers ended without an answer", "SIGKILL"]);
    assert!(!sandbox.path("out.shp").exists());

    let dies_once = format!("if mkdir died 2>/dev/null; then read task; kill -9 $$; fi; exec '{PROGRAM}' worker");
    assert_says(
        &run_with_worker(&sandbox, &dies_once, &mut Default::default()).unwrap().to_json(),
        &["\"worker_processes\": 2"],
    );
    sandbox.run("overlay addresses.shp zones.tab plain.shp");
    assert!(sandbox.bytes("out.dbf") == sandbox.bytes("plain.dbf"));
}

#[test]
fn a_stopped_run_leaves_nothing() {
    let (sandbox, mut options) = (Sandbox::new(), tilework::Options::default());
    let (stop, started) = (options.stop.clone(), sandbox.path("started"));
    std::thread::spawn(move || {
        while !started.exists() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        stop.store(true, std::sync::atomic::Ordering::Relaxed);
    });
    let error = run_with_worker(&sandbox, "touch started; exec sleep 600", &mut options).err().unwrap();
    assert_eq!(error.kind(), tilework::ErrorKind::Stopped);
    assert_eq!(sandbox.snapshot().into_keys().collect::<Vec<_>>(), ["script", "started", "worker"]);
}

#[test]
fn slips_that_would_destroy_data_or_show_a_password_are_refused() {
    let sandbox = Sandbox::town();
    sandbox.fails(
        "convert addresses.shp zones.tab parcels.shp",
        1,
        &["the last name, parcels.shp, is taken as the output"],
    );
    for name in ["postgresql:/me:secret@127.0.0.1/db#t", "me:secret@127.0.0.1/db#t.shp", "'PG:user=me password=secret'"]
    {
        let (status, said) = sandbox.try_run(&format!("convert zones.tab {name}"));
        assert!(status == 2 && said.contains("postgresql://user@host") && !said.contains("secret"), "{said}");
    }
    let folder = |name: &str| {
        format!(
            "<Folder><name>{name}</name><Placemark><Point><coordinates>1,2</coordinates></Point></Placemark></Folder>"
        )
    };
    sandbox.write(
        "two.kml",
        format!(
            "<kml xmlns='http://www.opengis.net/kml/2.2'><Document>{}{}</Document></kml>",
            folder("a"),
            folder("b")
        ),
    );
    sandbox.fails("convert zones.tab two.kml --overwrite", 1, &["has the layers a, b"]);
    let feature = r#"{"type":"Feature","id":"A1","properties":{"n":12345678901234567890},"geometry":null}"#;
    sandbox.write("own.geojson", format!(r#"{{"type":"FeatureCollection","features":[{feature}]}}"#));
    sandbox.fails("convert zones.tab own.geojson --append", 2, &["could change what it holds"]);
    sandbox.fails("convert own.geojson out.csv", 1, &["past 64 bits"]);
}
