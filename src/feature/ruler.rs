//! Distances as users give them, and what they come to in a system's coordinates.
//!
//! A bare number is in the system's unit, or in metres on longitude and latitude. One with a unit is true on the ground.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Crs, DatumShift, Reprojection};
use crate::error::{Error, Result};
use crate::geometry::Xy;

/// WGS 84's; any other Earth ellipsoid is within 0.02%.
pub(super) const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
const ECCENTRICITY_SQUARED: f64 = 0.006_694_379_990_14;
/// A projection that is this true at a place is taken at its word, so that 25 m in UTM is 25.
pub const NEGLIGIBLE_DISTORTION: f64 = 0.005;

const UNITS: [(&[&str], f64); 9] = [
    (&["m", "metre", "metres", "meter", "meters"], 1.0),
    (&["km", "kilometre", "kilometres", "kilometer", "kilometers"], 1000.0),
    (&["cm"], 0.01),
    (&["mm"], 0.001),
    (&["ft", "foot", "feet"], 0.3048),
    (&["us-ft"], 1200.0 / 3937.0),
    (&["yd", "yard", "yards"], 0.9144),
    (&["mi", "mile", "miles"], 1609.344),
    (&["nmi"], 1852.0),
];

/// `25`, `25 m` or `80ft`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Length {
    /// In metres if there was a unit.
    pub value: f64,
    pub has_unit: bool,
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let (digits, unit) =
            lower.split_at(lower.rfind(|it: char| it.is_ascii_digit() || it == '.').map_or(0, |at| at + 1));
        let metres = UNITS.iter().find(|(names, _)| names.contains(&unit.trim())).map(|(_, metres)| *metres);
        match digits.parse::<f64>().ok().map(|number| number * metres.unwrap_or(1.0)).filter(|value| value.is_finite())
        {
            Some(value) if metres.is_some() || unit.is_empty() => Ok(Self { value, has_unit: metres.is_some() }),
            _ => Err(Error::usage(format!("\"{text}\" is not a distance"))
                .help("give a number with a decimal point, alone or with m, km, cm, mm, ft, us-ft, yd, mi or nmi")),
        }
    }
}

/// The linear map, near one place, from differences of x and y to those in a [`Length`]'s measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame(pub [Xy; 2]);

impl Frame {
    pub const IDENTITY: Self = Self::scaling(1.0);

    const fn scaling(factor: f64) -> Self {
        Self([[factor, 0.0], [0.0, factor]])
    }

    #[inline]
    pub fn apply(&self, [x, y]: Xy) -> Xy {
        self.0.map(|row| row[0] * x + row[1] * y)
    }

    pub fn inverse(&self) -> Self {
        let [[a, b], [c, d]] = self.0;
        Self([[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c))))
    }

    /// The factor, if it only scales.
    pub fn as_scale(&self) -> Option<f64> {
        (*self == Self::scaling(self.0[0][0])).then_some(self.0[0][0])
    }
}

/// Measures in one coordinate system.
#[derive(Clone)]
pub enum Ruler {
    /// In the system's own unit.
    Plain,
    /// In metres, on longitude and latitude with this many radians a unit.
    Angular(f64),
    /// In metres on the ground.
    Projected { metres_a_unit: f64, radians_a_unit: f64, to_angles: Box<Reprojection> },
}

impl Ruler {
    pub fn new(crs: Option<&Crs>, has_unit: bool) -> Result<Self> {
        let Some(crs) = crs else {
            let unknown = Error::usage("a distance with a unit needs a coordinate system, and the input has none");
            return if has_unit {
                Err(unknown.help("give a bare number, or crs = \"EPSG:…\" on the reader (flag: --crs)"))
            } else {
                Ok(Self::Plain)
            };
        };
        if crs.is_geographic()? {
            return Ok(Self::Angular(crs.unit()?));
        }
        if !has_unit {
            return Ok(Self::Plain);
        }
        let angles = crs.geodetic()?;
        let to_angles = Box::new(Reprojection::new(&crs.unbound()?, &angles, &DatumShift::default())?);
        Ok(Self::Projected { metres_a_unit: crs.unit()?, radians_a_unit: angles.unit()?, to_angles })
    }

    /// The way back from a projected ruler's `to_angles`.
    pub fn way_back(crs: &Crs) -> Result<Reprojection> {
        Reprojection::new(&crs.geodetic()?, &crs.unbound()?, &DatumShift::default())
    }

    /// Nothing where the place is off the Earth.
    pub fn frame_at(&self, place: Xy) -> Option<Frame> {
        let (metres_a_unit, radians_a_unit, to_angles) = match self {
            Self::Plain => return Some(Frame::IDENTITY),
            Self::Angular(radians) => {
                let [east, north] = metres_a_radian(place[1] * radians)?.map(|metres| metres * radians);
                return Some(Frame([[east, 0.0], [0.0, north]]));
            }
            Self::Projected { metres_a_unit, radians_a_unit, to_angles } => {
                (*metres_a_unit, *radians_a_unit, to_angles)
            }
        };
        // Earth-centred coordinates have no seam at 180° or at the poles.
        let step = 1.0 / metres_a_unit;
        let in_space = |[x, y]: Xy| {
            Some(earth_centred(to_angles.point([place[0] + x, place[1] + y])?.map(|it| it * radians_a_unit)))
        };
        let (here, east, north) = (in_space([0.0, 0.0])?, in_space([step, 0.0])?, in_space([0.0, step])?);
        let dot = |a: [f64; 3], b: [f64; 3]| (0..3).map(|at| (a[at] - here[at]) * (b[at] - here[at])).sum::<f64>();
        let along = dot(east, east).sqrt();
        let shear = dot(east, north) / along;
        let across = (dot(north, north) - shear * shear).sqrt();
        let is_true = (along - 1.0).abs().max((across - 1.0).abs()) + shear.abs() < NEGLIGIBLE_DISTORTION;
        let frame = if is_true { Frame::scaling(1.0) } else { Frame([[along, shear], [0.0, across]]) };
        (along * across > 0.0).then(|| Frame(frame.0.map(|row| row.map(|entry| entry * metres_a_unit))))
    }
}

/// The radius of curvature across the meridian.
fn normal_radius(latitude: f64) -> f64 {
    EQUATORIAL_RADIUS / (1.0 - ECCENTRICITY_SQUARED * latitude.sin().powi(2)).sqrt()
}

/// Of longitude and of latitude.
fn metres_a_radian(latitude: f64) -> Option<Xy> {
    let normal = normal_radius(latitude);
    let meridional = normal.powi(3) * (1.0 - ECCENTRICITY_SQUARED) / EQUATORIAL_RADIUS.powi(2);
    (latitude.abs() <= std::f64::consts::FRAC_PI_2 + 1e-9).then(|| [normal * latitude.cos().max(1e-12), meridional])
}

/// In metres, from radians.
pub fn earth_centred([longitude, latitude]: Xy) -> [f64; 3] {
    let (normal, (sin, cos)) = (normal_radius(latitude), latitude.sin_cos());
    [normal * cos * longitude.cos(), normal * cos * longitude.sin(), normal * (1.0 - ECCENTRICITY_SQUARED) * sin]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metre_is_true_on_the_ground() {
        let frame =
            |code: &str, place| Ruler::new(Some(&Crs::parse(code).unwrap()), true).unwrap().frame_at(place).unwrap();
        assert_eq!(frame("26910", [490_000.0, 5_450_000.0]), Frame::IDENTITY);
        assert!((frame("2263", [1e6, 2e5]).as_scale().unwrap() - 0.304_800_6).abs() < 1e-7);
        // At 60° north, a degree is 55,800 m by 111,412 m, and Web Mercator doubles lengths.
        assert_eq!(frame("4326", [5.0, 60.0]).apply([1.0, 1.0]).map(f64::round), [55_800.0, 111_412.0]);
        assert_eq!(frame("3857", [0.0, 8_399_737.9]).apply([100.0, 100.0]).map(f64::round), [50.0, 50.0]);
        assert_eq!("-1.5KM".parse::<Length>().unwrap(), Length { value: -1500.0, has_unit: true });
        assert!(["1,5 m", "25 degrees", "m"].iter().all(|text| text.parse::<Length>().is_err()));
    }
}
