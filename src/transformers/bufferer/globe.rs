//! Buffers too large for one scale, or across a seam or a pole.
//!
//! Each stretch of a path is buffered on an azimuthal equidistant chart centred on it. An edge is straight on the
//! map, and goes the short way round the world unless it runs from seam to seam.

use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};

use crate::error::Result;
use crate::feature::{Crs, Reprojection, Ruler, earth_centred};
use crate::geometry::boolean::Fill;
use crate::geometry::buffer::region::{Region, bounds, filled, union, without};
use crate::geometry::buffer::{Cap, Part, Style, stroke};
use crate::geometry::{Bounds, Xy};

/// A feature's result, or why it is rejected.
pub type Outcome<T> = std::result::Result<T, &'static str>;

const OFF_THE_MAP: &str = "it or its buffer lies outside what its coordinate system can show";
const TOO_FAR: &str = "a buffer on the ground can reach 9,000 km, or 500 km with flat caps";

/// In metres. Within this reach, a stretch's buffer holds one pole at most.
const FARTHEST: f64 = 9e6;
const FARTHEST_FLAT: f64 = 5e5;
const LONGEST_EDGE: f64 = 1e5;
const STRETCH: f64 = 2e5;
/// How far an edge may stray when it is carried to or from a chart, in distances, but at least a millimetre.
const STRAY: f64 = 0.001;
/// An edge that has not settled after this many halvings jumps across the map.
const MOST_HALVINGS: u32 = 32;

pub struct Globe {
    geodesic: Geodesic,
    degrees_a_unit: f64,
    /// To longitude and latitude, and back.
    projection: Option<[Reprojection; 2]>,
    /// The width of a map that repeats from west to east.
    period: Option<f64>,
}

/// To a number that can be added to a period without rounding.
fn coarse(number: f64) -> f64 {
    const STEPS: f64 = (1u64 << 26) as f64;
    (number * STEPS).round() / STEPS
}

fn middle(a: Xy, b: Xy) -> Xy {
    [0, 1].map(|axis| a[axis].midpoint(b[axis]))
}

fn apart(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

impl Globe {
    /// Nothing for a ruler that does not measure on the ground.
    pub fn new(crs: &Crs, ruler: &Ruler) -> Result<Option<Self>> {
        let (radians, projection) = match ruler {
            Ruler::Plain => return Ok(None),
            Ruler::Angular(radians) => (radians, None),
            Ruler::Projected { radians_a_unit, to_angles, .. } => {
                (radians_a_unit, Some([(**to_angles).clone(), Ruler::way_back(crs)?]))
            }
        };
        let globe =
            Self { geodesic: Geodesic::wgs84(), degrees_a_unit: radians.to_degrees(), projection, period: None };
        let period = globe.place([90.0, 0.0]).ok().map(|[x, _]| coarse(4.0 * x)).filter(|period| {
            let is_even = |at: Xy| globe.place(at).is_ok_and(|[x, _]| (x / period * 360.0 - at[0]).abs() < 1e-6);
            *period > 0.0 && [[179.0, 60.0], [-179.0, -30.0]].into_iter().all(is_even)
        });
        Ok(Some(Self { period, ..globe }))
    }

    pub fn is_clear_of_seam(&self, bounds: Bounds) -> bool {
        let [west, _, east, _] = bounds.edges();
        self.period.is_none_or(|period| (-west).max(east).max(east - west) <= period / 2.0)
    }

    fn degrees(&self, place: Xy) -> Outcome<Xy> {
        let angles = self.projection.as_ref().map_or(Some(place), |[there, _]| there.point(place));
        let [longitude, latitude] = angles.ok_or(OFF_THE_MAP)?.map(|angle| angle * self.degrees_a_unit);
        (latitude.abs() < 90.000_001).then(|| [longitude, latitude.clamp(-90.0, 90.0)]).ok_or(OFF_THE_MAP)
    }

    fn place(&self, degrees: Xy) -> Outcome<Xy> {
        let angles = degrees.map(|angle| angle / self.degrees_a_unit);
        self.projection.as_ref().map_or(Some(angles), |[_, back]| back.point(angles)).ok_or(OFF_THE_MAP)
    }

    fn in_space(&self, place: Xy) -> Outcome<[f64; 3]> {
        Ok(earth_centred(self.degrees(place)?.map(f64::to_radians)))
    }

    /// The same place, on the repeat of the map nearest to `other`.
    fn beside(&self, [x, y]: Xy, other: Xy) -> Xy {
        [self.period.map_or(x, |period| x - ((x - other[0]) / period).round_ties_even() * period), y]
    }

    pub fn buffer(&self, parts: Vec<Part>, extent: Bounds, distance: f64, style: &Style) -> Outcome<Region> {
        let has_flat_caps = style.cap == Cap::Flat && parts.iter().any(|part| !part.is_area);
        if distance.abs() * style.reach() > FARTHEST || (has_flat_caps && distance > FARTHEST_FLAT) {
            return Err(TOO_FAR);
        }
        // Data that runs from 0° to 360° stays so.
        let sheet = match self.period.map(|period| (period / 2.0, [extent.min[0] / period, extent.max[0] / period])) {
            Some((_, [west, east])) if west < -1.001 || east > 1.001 => return Err(OFF_THE_MAP),
            Some((half, [_, east])) if east > 0.500_001 => [0.0, 2.0 * half],
            Some((half, _)) => [-half, half],
            None => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let radius = distance.abs();
        let job = Job { globe: self, style, radius, stray: (radius * STRAY).max(0.001), sheet };
        let (mut areas, mut paths) = (Vec::new(), Vec::new());
        for mut part in parts {
            part.paths.iter_mut().for_each(|path| job.unwrap(path));
            if part.is_area {
                let rings = part.paths.iter().map(|ring| job.repeats(ring.clone(), Bounds::of(ring).centre()[1]));
                areas.push(filled(rings.collect::<Outcome<Vec<_>>>()?.iter().flatten(), Fill::EvenOdd));
            }
            paths.extend(part.paths.into_iter().map(|path| (path, part.is_area)));
        }
        let area = union(areas);
        if distance < 0.0 {
            // Parts that meet across the seam have merged, and their repeats hold the rest of them.
            paths = area.iter().flatten().flat_map(|ring| job.coasts(ring)).map(|path| (path, true)).collect();
        }
        let mut strips = Vec::new();
        for (path, is_ring) in paths {
            job.stroke(&path, if is_ring && path.len() > 1 { Cap::Round } else { style.cap }, &mut strips)?;
        }
        let strips = union(strips);
        Ok(job.clipped(if distance < 0.0 { without(&area, strips) } else { union(vec![area, strips]) }))
    }
}

/// The buffering of one feature.
struct Job<'a> {
    globe: &'a Globe,
    style: &'a Style,
    radius: f64,
    stray: f64,
    /// The range of x that the result keeps to.
    sheet: [f64; 2],
}

impl Job<'_> {
    /// Makes a path continuous, and puts what is all but on the seam on it.
    fn unwrap(&self, path: &mut [Xy]) {
        let Some(period) = self.globe.period else { return };
        let mut before: Option<(Xy, f64)> = None;
        for point in path {
            point[0] = self.sheet.into_iter().find(|x| (x - point[0]).abs() < period * 1e-10).unwrap_or(point[0]);
            let shift = before.map_or(0.0, |(last, shift)| {
                let turns = (last[0] - point[0]) / period;
                let is_long_way = turns.abs() == 1.0 || (self.is_pole(last) && self.is_pole(*point));
                if is_long_way { shift } else { shift + turns.round_ties_even() * period }
            });
            before = Some((*point, shift));
            point[0] += shift;
        }
    }

    fn is_pole(&self, place: Xy) -> bool {
        self.globe.projection.is_none() && (place[1] * self.globe.degrees_a_unit).abs() > 89.999_999
    }

    /// The runs of a ring's edges that reach the sheet, without those along a pole.
    fn coasts(&self, ring: &[Xy]) -> Vec<Vec<Xy>> {
        let is_coast = |a: &Xy, b: &Xy| {
            a[0].max(b[0]) >= self.sheet[0]
                && a[0].min(b[0]) <= self.sheet[1]
                && !(self.is_pole(*a) && self.is_pole(*b))
        };
        ring.chunk_by(is_coast).filter(|run| run.len() > 1).map(<[Xy]>::to_vec).collect()
    }

    /// A continuous ring wherever it meets the sheet. One that goes round the world is closed over the pole
    /// on the side of `north`.
    fn repeats(&self, mut ring: Vec<Xy>, north: f64) -> Outcome<Vec<Vec<Xy>>> {
        let Some(period) = self.globe.period else { return Ok(vec![ring]) };
        let (first, last) = (ring[0], ring.len() - 1);
        let turns = ((ring[last][0] - first[0]) / period).round();
        if turns != 0.0 {
            if self.globe.projection.is_some() {
                return Err(OFF_THE_MAP);
            }
            let (start, pole) = (coarse(first[0]), (period / 4.0).copysign(north));
            let end = start + turns * period;
            (ring[0][0], ring[last][0]) = (start, end);
            ring.extend([[end, pole], [start, pole], [start, first[1]]]);
        }
        let [west, _, east, _] = Bounds::of(&ring).edges();
        let shifts = ((self.sheet[0] - east) / period).ceil() as i32..=((self.sheet[1] - west) / period).floor() as i32;
        if shifts.clone().count() > 8 {
            return Err("it winds round the world several times");
        }
        Ok(shifts.map(|shift| ring.iter().map(|[x, y]| [x + f64::from(shift) * period, *y]).collect()).collect())
    }

    fn clipped(&self, region: Region) -> Region {
        let ([west, south, east, north], [left, right]) = (bounds(&region).edges(), self.sheet);
        if left <= west && east <= right {
            return region;
        }
        let (south, north) = (south - 1.0, north + 1.0);
        let margin = |from, to| vec![vec![[from, south], [to, south], [to, north], [from, north], [from, south]]];
        without(&region, vec![margin(west.min(left) - 1.0, left), margin(right, east.max(right) + 1.0)])
    }

    /// Adds the buffers of a path's stretches, which part in the middle of an edge.
    fn stroke(&self, path: &[Xy], cap: Cap, into: &mut Vec<Region>) -> Outcome<()> {
        let is_closed = path.len() > 3 && path[0] == path[path.len() - 1];
        let halfway = is_closed.then(|| middle(path[0], path[1]));
        let mut places = halfway.into_iter().chain(path[usize::from(is_closed)..].iter().copied()).chain(halfway);
        let Some(start) = places.next() else { return Ok(()) };
        // Each point with the metres travelled to it.
        let (mut points, mut last) = (vec![(start, 0.0)], self.globe.in_space(start)?);
        for place in places {
            let next = self.globe.in_space(place)?;
            self.follow(last, (place, next), MOST_HALVINGS, &mut points)?;
            last = next;
        }
        let (cap, length) = (if is_closed { Cap::Round } else { cap }, points[points.len() - 1].1);
        // The round end of a stretch must not show beyond a flat cap.
        let margin = if cap == Cap::Flat { self.radius } else { 0.0 };
        let (mut stretch, mut begun, mut first_cap) = (vec![start], 0.0, cap);
        for edge in points.windows(2) {
            let travelled = edge[0].1.midpoint(edge[1].1);
            if travelled - begun > STRETCH && travelled.min(length - travelled) > margin {
                let cut = middle(edge[0].0, edge[1].0);
                stretch.push(cut);
                into.push(self.stretch(&stretch, [first_cap, Cap::Round])?);
                (stretch, begun, first_cap) = (vec![cut], travelled, Cap::Round);
            }
            stretch.push(edge[1].0);
        }
        into.push(self.stretch(&stretch, [first_cap, cap])?);
        Ok(())
    }

    /// Extends `points`, whose last is at `from` in space, by edges that are all but straight on the ground.
    fn follow(&self, from: [f64; 3], to: (Xy, [f64; 3]), halvings: u32, points: &mut Vec<(Xy, f64)>) -> Outcome<()> {
        let ((start, travelled), length) = (points[points.len() - 1], apart(from, to.1));
        let place = middle(start, to.0);
        let halfway = self.globe.in_space(place)?;
        if length < LONGEST_EDGE && apart(halfway, [0, 1, 2].map(|axis| from[axis].midpoint(to.1[axis]))) < self.stray {
            points.push((to.0, travelled + length));
            return Ok(());
        }
        let halvings = halvings.checked_sub(1).ok_or(OFF_THE_MAP)?;
        self.follow(from, (place, halfway), halvings, points)?;
        self.follow(halfway, to, halvings, points)
    }

    fn stretch(&self, stretch: &[Xy], caps: [Cap; 2]) -> Outcome<Region> {
        let centre = self.globe.degrees(stretch[stretch.len() / 2])?;
        let charted = |place: &Xy| {
            let [longitude, latitude] = self.globe.degrees(*place)?;
            let (metres, azimuth, _, _): (f64, f64, f64, f64) =
                self.globe.geodesic.inverse(centre[1], centre[0], latitude, longitude);
            let (east, north) = azimuth.to_radians().sin_cos();
            Ok([metres * east, metres * north])
        };
        let mut line = stretch.iter().map(charted).collect::<Outcome<Vec<Xy>>>()?;
        line.dedup();
        let mut rings = Vec::new();
        for outline in stroke(&line, caps, self.radius, self.style).iter().flatten() {
            let mut ring = vec![self.uncharted(centre, outline[0])?];
            for edge in outline.windows(2) {
                self.carry(centre, [edge[0], edge[1]], self.uncharted(centre, edge[1])?, MOST_HALVINGS, &mut ring)?;
            }
            rings.extend(self.repeats(ring, centre[1])?);
        }
        // Some maps are mirror images.
        Ok(filled(&rings, Fill::NonZero))
    }

    fn uncharted(&self, centre: Xy, [east, north]: Xy) -> Outcome<Xy> {
        let (latitude, longitude) =
            self.globe.geodesic.direct(centre[1], centre[0], east.atan2(north).to_degrees(), east.hypot(north));
        self.globe.place([longitude, latitude])
    }

    /// Extends `ring` by an edge of a chart, which ends at `end` on the map.
    fn carry(&self, centre: Xy, [from, to]: [Xy; 2], end: Xy, halvings: u32, ring: &mut Vec<Xy>) -> Outcome<()> {
        let (start, halfway) = (ring[ring.len() - 1], middle(from, to));
        let (near_end, place) = (self.globe.beside(end, start), self.uncharted(centre, halfway)?);
        let (truth, length) = (self.globe.in_space(place)?, (to[0] - from[0]).hypot(to[1] - from[1]));
        let is_true = |drawn| apart(drawn, truth) < self.stray;
        if length < STRETCH && self.globe.in_space(middle(start, near_end)).is_ok_and(is_true) {
            ring.push(near_end);
            return Ok(());
        }
        let halvings = halvings.checked_sub(1).ok_or(OFF_THE_MAP)?;
        self.carry(centre, [from, halfway], place, halvings, ring)?;
        self.carry(centre, [halfway, to], end, halvings, ring)
    }
}
