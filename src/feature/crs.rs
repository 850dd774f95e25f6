//! Coordinate systems, compared by meaning.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::proj_handle::Object;
use crate::error::{Error, Result};

/// A coordinate system, with x east and y north whatever its authority says.
///
/// It stays text until a question needs PROJ, whose database is slow to open.
#[derive(Clone, Debug)]
pub struct Crs(Arc<Definition>);

#[derive(Debug)]
struct Definition {
    text: String,
    origin: Origin,
    epsg: OnceLock<Option<u32>>,
}

#[derive(Debug, PartialEq)]
enum Origin {
    /// And so fit to be written to a `.prj` file unchanged.
    Prj,
    /// A PostGIS geography, which stays one until it is reprojected.
    Geography,
    Other,
}

impl Crs {
    fn new(text: &str, origin: Origin) -> Self {
        Self(Arc::new(Definition { text: text.trim().to_owned(), origin, epsg: OnceLock::new() }))
    }

    /// As a dataset declares it: WKT, PROJJSON or a code.
    pub fn declared(text: &str) -> Self {
        Self::new(text, Origin::Other)
    }

    pub fn from_prj(text: &str) -> Self {
        Self::new(text, Origin::Prj)
    }

    pub fn of_geography(text: &str) -> Self {
        Self::new(text, Origin::Geography)
    }

    pub fn is_of_geography(&self) -> bool {
        self.0.origin == Origin::Geography
    }

    /// As a user gives it: also a bare EPSG number or a PROJ string.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let crs = Self::declared(&match text.parse::<u32>() {
            Ok(code) => format!("EPSG:{code}"),
            Err(_) if text.starts_with('+') && !text.contains("type=crs") => format!("{text} +type=crs"),
            Err(_) if text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("EPSG:")) => text.to_uppercase(),
            Err(_) => text.to_owned(),
        });
        // PROJ takes any other text as part of a name, and would guess.
        let is_meant = |object: &Object| crs.0.text.contains([':', '[', '{', '+']) || object.name() == text;
        match Object::crs(&crs.0.text).filter(is_meant) {
            Some(_) => Ok(crs),
            None => Err(Error::usage(format!("\"{text}\" is not a coordinate system that PROJ knows"))
                .help("give a code such as EPSG:4326, WKT or a PROJ string")),
        }
    }

    /// What [`Self::declared`] makes the same system from.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    pub(super) fn object(&self) -> Result<Object> {
        // The two differ only in their axis order, and other programs know the second.
        let canonical =
            |object: Object| if object.name() == "WGS 84 (CRS84)" { Object::crs("EPSG:4326") } else { Some(object) };
        Object::crs(&self.0.text).and_then(canonical).ok_or_else(|| {
            let start: String = self.0.text.chars().take(60).collect();
            Error::failed(format!("PROJ cannot read the coordinate system \"{start}\""))
                .help("say which system the data is in with crs = \"EPSG:…\" (flag: --crs)")
        })
    }

    /// Whether the same x and y mean the same place, whatever the names, codes and axis order.
    pub fn same_as(&self, other: &Self) -> Result<bool> {
        if self == other {
            return Ok(true);
        }
        Ok(equivalent(self.object()?, other.object()?))
    }

    pub fn is_geographic(&self) -> Result<bool> {
        Ok(self.map()?.is_geographic())
    }

    /// Metres or radians in a unit of x.
    pub(super) fn unit(&self) -> Result<f64> {
        self.map()?.axis(0).map(|(_, unit)| unit).ok_or_else(|| Error::failed(format!("{self} has no unit")))
    }

    /// Without heights, and without its own shift to WGS 84.
    pub(super) fn map(&self) -> Result<Object> {
        Ok(self.object()?.unbound().horizontal().unbound())
    }

    pub(super) fn unbound(&self) -> Result<Self> {
        self.derived(Some(self.map()?))
    }

    /// Longitude and latitude on the same datum.
    pub(super) fn geodetic(&self) -> Result<Self> {
        self.derived(self.map()?.geodetic())
    }

    fn derived(&self, object: Option<Object>) -> Result<Self> {
        let wkt = object.and_then(|object| object.wkt(proj_sys::PJ_WKT_TYPE_PJ_WKT2_2019));
        wkt.as_deref().map(Self::declared).ok_or_else(|| Error::usage(format!("{self} has no known place on Earth")))
    }

    /// The code of an EPSG system that means the same.
    pub fn epsg(&self) -> Option<u32> {
        *self.0.epsg.get_or_init(|| {
            let ours = || self.object().ok().map(Object::unbound);
            let code_if_same =
                |theirs: Object| theirs.epsg().filter(|_| ours().is_some_and(|it| equivalent(it, theirs)));
            ours()?.epsg().or_else(|| ours()?.lookalikes().into_iter().find_map(code_if_same))
        })
    }

    /// WKT2, which holds any system.
    pub fn to_wkt(&self) -> Result<String> {
        self.object()?
            .wkt(proj_sys::PJ_WKT_TYPE_PJ_WKT2_2019)
            .ok_or_else(|| Error::failed(format!("WKT cannot express {self}")))
    }

    /// WKT1 as GDAL, GeoPackage and PostGIS have it, where that can express the system.
    pub fn to_wkt1(&self) -> Result<Option<String>> {
        Ok(self.object()?.wkt(proj_sys::PJ_WKT_TYPE_PJ_WKT1_GDAL))
    }

    pub fn to_projjson(&self) -> Result<serde_json::Value> {
        if let Ok(json) = serde_json::from_str(&self.0.text) {
            return Ok(json);
        }
        // Readers go by the code, so a system that has one is given as its authority defines it.
        let object =
            self.epsg().and_then(|code| Object::crs(&format!("EPSG:{code}"))).map_or_else(|| self.object(), Ok)?;
        Ok(serde_json::from_str(
            &object.projjson().ok_or_else(|| Error::failed(format!("PROJJSON cannot express {self}")))?,
        )?)
    }

    /// The text of a `.prj` file.
    pub fn to_prj(&self) -> Result<String> {
        if self.0.origin == Origin::Prj {
            return Ok(self.0.text.clone());
        }
        let object = self.object()?;
        // Esri's dialect has no place for a datum's own shift, which GDAL's keeps.
        let dialects = [proj_sys::PJ_WKT_TYPE_PJ_WKT1_ESRI, proj_sys::PJ_WKT_TYPE_PJ_WKT1_GDAL];
        let skipped = usize::from(object.is_bound() && self.epsg().is_none());
        let wkt = dialects[skipped..].iter().find_map(|dialect| object.wkt(*dialect));
        wkt.ok_or_else(|| Error::failed(format!("a .prj file cannot express {self}")))
    }
}

/// Spelled alike. [`Crs::same_as`] compares the meaning.
impl PartialEq for Crs {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

fn equivalent(a: Object, b: Object) -> bool {
    let (a, b) = (a.horizontal(), b.horizontal());
    // Where both state their own shift to WGS 84, that is part of the meaning.
    if a.is_bound() && b.is_bound() && !a.is_equivalent(&b) {
        return false;
    }
    a.unbound().east_first().is_equivalent(&b.unbound().east_first())
}

impl fmt::Display for Crs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.epsg().and_then(|code| Some((Object::crs(&format!("EPSG:{code}"))?, code))), self.object()) {
            (Some((object, code)), _) => write!(out, "{} (EPSG:{code})", object.name()),
            (None, Ok(object)) => match (object.name().as_str(), object.proj_string()) {
                ("unnamed" | "unknown", Some(text)) => out.write_str(text.trim_end_matches(" +type=crs")),
                (name, _) => out.write_str(name),
            },
            (None, Err(_)) => out.write_str("a system that PROJ cannot read"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crs(text: &str) -> Crs {
        Crs::parse(text).unwrap()
    }

    #[test]
    fn systems_are_compared_by_meaning() {
        let utm = crs("EPSG:26910");
        assert!(utm.same_as(&Crs::from_prj(&utm.to_prj().unwrap())).unwrap());
        assert!(utm.same_as(&crs("+proj=utm +zone=10 +datum=NAD83")).unwrap());
        assert!(crs("4326").same_as(&crs("OGC:CRS84")).unwrap());
        let northing_first = crs("epsg:31467");
        assert!(northing_first.same_as(&Crs::from_prj(&northing_first.to_prj().unwrap())).unwrap());
        assert!(!utm.same_as(&crs("EPSG:32610")).unwrap());
        assert!(!utm.same_as(&crs("+proj=utm +zone=10 +datum=NAD83 +units=ft")).unwrap());
    }

    #[test]
    fn a_code_is_found_from_the_meaning() {
        assert_eq!(Crs::from_prj(&crs("EPSG:2263").to_prj().unwrap()).epsg(), Some(2263));
        assert_eq!(Crs::declared("OGC:CRS84").epsg(), Some(4326));
        assert_eq!(crs("+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84").epsg(), None);
    }

    #[test]
    fn a_word_is_not_guessed_to_be_a_system() {
        assert!(Crs::parse("utm").is_err());
        assert!(Crs::parse("EPSG:99999").is_err());
    }
}
