//! Coordinate systems as MapInfo stores them. Left to itself, GDAL writes another system for one that it cannot match.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Mutex;

use gdal::DriverManager;
use gdal::spatial_ref::{CoordTransform, SpatialRef};
use gdal::vector::{Geometry, LayerAccess, LayerOptions};
use gdal_sys as sys;

use super::drivers::{self, MAPINFO, Options};
use super::errors::{Warnings, Watch};
use super::layer::{definition, spatial_ref};
use super::virtual_file::MemoryFolder;
use crate::error::{Error, Result};
use crate::feature::Crs;
use crate::geometry::{Bounds, Xy};
use crate::notes::Notes;

/// A system that differs by more than this many metres is another one. Shifts between datums are seldom known better.
const NEAR: f64 = 2.0;
/// MapInfo numbers its ellipsoids up to about here.
const MOST_ELLIPSOIDS: u32 = 64;

/// A `CoordSys` clause.
fn export(system: &SpatialRef) -> Option<String> {
    let mut clause = null_mut();
    // SAFETY: the system is live, and the clause is GDAL's to allocate and ours to free.
    unsafe {
        sys::OSRExportToMICoordSys(system.to_c_hsrs(), &mut clause);
        let copy = clause.as_ref().map(|start| CStr::from_ptr(start).to_string_lossy().into_owned());
        sys::VSIFree(clause.cast());
        copy
    }
}

fn import(clause: &str) -> Option<SpatialRef> {
    let (system, clause) = (SpatialRef::new().ok()?, CString::new(clause).ok()?);
    // SAFETY: both are live.
    let status = unsafe { sys::OSRImportFromMICoordSys(system.to_c_hsrs(), clause.as_ptr()) };
    (status == sys::OGRErr::OGRERR_NONE).then_some(system)
}

/// GDAL 3.6 finds the code of a state plane zone in feet, and then takes its false easting as metres.
pub fn corrected(system: SpatialRef) -> SpatialRef {
    let unit = system.linear_units();
    let code = system.auth_code().ok().filter(|_| system.is_projected() && unit != 1.0);
    let official = code.and_then(|code| SpatialRef::from_epsg(code as u32).ok());
    official.filter(|official| (official.linear_units() - unit).abs() < 1e-9).unwrap_or(system)
}

/// What the system of a table with one point reads back as. The two forms differ in the datums that they keep.
fn tried(system: &SpatialRef, is_mif: bool) -> Option<SpatialRef> {
    let folder = MemoryFolder::new();
    let path = folder.path_for(Path::new(if is_mif { "trial.mif" } else { "trial.tab" }));
    let mut table = DriverManager::get_driver_by_name(MAPINFO).ok()?.create_vector_only(&path).ok()?;
    let mut layer = table.create_layer(LayerOptions { srs: Some(system), ..Default::default() }).ok()?;
    layer.create_defn_fields(&[("id", sys::OGRFieldType::OFTInteger)]).ok()?;
    layer.create_feature(Geometry::from_wkt("POINT (0 0)").ok()?).ok()?;
    table.close().ok()?;
    let table = drivers::open(&path, &[MAPINFO], &Options::default(), &mut Warnings::new(&Notes::default())).ok()?;
    table.layer(0).ok()?.spatial_ref().map(corrected)
}

/// The definition to give GDAL for data that covers `extent`.
pub fn expressed(crs: &Crs, extent: Bounds, is_mif: bool, notes: &Notes) -> Result<String> {
    // Finding out takes longer than writing a small table.
    static EXACT: Mutex<Vec<(Crs, bool, String)>> = Mutex::new(Vec::new());
    if let Some((.., given)) = EXACT.lock().unwrap().iter().find(|known| known.0 == *crs && known.1 == is_mif) {
        return Ok(given.clone());
    }
    let _quiet = Watch::new();
    let is_exact = |given: &String| {
        let Ok(ours) = spatial_ref(given) else { return false };
        let Some(theirs) = tried(&ours, is_mif) else { return false };
        (ours.is_local() && theirs.linear_units() == ours.linear_units())
            || theirs.to_wkt().is_ok_and(|wkt| crs.same_as(&Crs::declared(&wkt)).unwrap_or(false))
    };
    // GDAL matches more datums when it has their codes, which are slow to find.
    if let Some(given) = Some(crs.to_wkt()?).filter(is_exact).or_else(|| definition(crs).ok().filter(is_exact)) {
        EXACT.lock().unwrap().push((crs.clone(), is_mif, given.clone()));
        return Ok(given);
    }

    let given = definition(crs)?;
    let ours = spatial_ref(&given)?;
    let clause = export(&ours).unwrap_or_default();
    let places = if extent.is_empty() { Vec::new() } else { vec![extent.min, extent.max, extent.centre()] };
    let judge = |given: String| {
        let stored = tried(&spatial_ref(&given).ok()?, is_mif)?.to_wkt().ok()?;
        let metres = displacement(&ours, &spatial_ref(&stored).ok()?, &places)?;
        (metres <= NEAR).then_some((metres, given, stored))
    };
    // A custom datum that reads back without its shift has been taken for another.
    let custom = || judge(with_custom_datum(&clause, &ours)?).filter(|(.., stored)| stored.contains("TOWGS84"));
    let (metres, given, stored) = judge(given).or_else(custom).ok_or_else(|| {
        Error::failed(format!("MapInfo cannot express {crs}"))
            .help("reproject with to_crs = \"EPSG:…\" (flag: --to-crs), or write another format")
    })?;
    let stored = Crs::declared(&stored);
    if !crs.same_as(&stored)? {
        notes.say(format!("MapInfo lacks {crs}: it is written as {stored}, which differs here by {metres:.2} m"));
    }
    Ok(given)
}

/// The same projection on a datum that is given by its ellipsoid and its usual shift to WGS 84.
fn with_custom_datum(clause: &str, ours: &SpatialRef) -> Option<String> {
    let (shifted, mut shift) = (ours.clone(), [0.0; 7]);
    // SAFETY: the system is live, and the array has the length given.
    unsafe {
        sys::OSRAddGuessedTOWGS84(shifted.to_c_hsrs());
        (sys::OSRGetTOWGS84(shifted.to_c_hsrs(), shift.as_mut_ptr(), 7) == sys::OGRErr::OGRERR_NONE).then_some(())?;
    }
    let [x, y, z, rx, ry, rz, scale] = shift;
    (0..=MOST_ELLIPSOIDS).find_map(|ellipsoid| {
        // The clause runs `Earth Projection TYPE, DATUM, …`, and MapInfo's rotations go the other way.
        let datum = format!("9999, {ellipsoid}, {x}, {y}, {z}, {}, {}, {}, {scale}, 0", -rx, -ry, -rz);
        let mut items: Vec<&str> = clause.split(',').collect();
        *items.get_mut(1)? = &datum;
        let system = import(&items.join(","))?;
        system.to_wkt().ok().filter(|_| has_one_ellipsoid(ours, &system))
    })
}

fn has_one_ellipsoid(ours: &SpatialRef, theirs: &SpatialRef) -> bool {
    let is_near = |axis: fn(&SpatialRef) -> gdal::errors::Result<f64>| {
        axis(ours).ok().zip(axis(theirs).ok()).is_some_and(|(ours, theirs)| (ours - theirs).abs() < 0.01)
    };
    is_near(SpatialRef::semi_major) && is_near(SpatialRef::semi_minor)
}

/// How far the same coordinates lie apart in two systems, in metres.
fn displacement(ours: &SpatialRef, theirs: &SpatialRef, places: &[Xy]) -> Option<f64> {
    let (mut x, mut y): (Vec<f64>, Vec<f64>) = places.iter().map(|[x, y]| (*x, *y)).unzip();
    CoordTransform::new(ours, theirs).ok()?.transform_coords(&mut x, &mut y, &mut []).ok()?;
    let unit = if ours.is_geographic() { ours.angular_units() * ours.semi_major().ok()? } else { ours.linear_units() };
    let distances = places.iter().zip(x.iter().zip(y)).map(|(was, (x, y))| (x - was[0]).hypot(y - was[1]) * unit);
    // Where PROJ knows no shift between two datums, it moves nothing.
    has_one_ellipsoid(ours, theirs).then(|| distances.fold(0.0, f64::max))
}
