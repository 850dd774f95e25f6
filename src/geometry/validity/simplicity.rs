//! OGC simplicity: points differ, lines meet only at ends of both, and no ring meets itself.
//!
//! A closed line has no ends. Repeated points and lines without length are ignored.

use super::contacts::{Edge, Linework, is_small_and_simple};
use super::vertices::distinct;
use super::{Issue, MOST_CROSSINGS, Problem};
use crate::geometry::{Family, Path, Xy};

pub fn check(member: &[Path<'_>], found: &mut Vec<Issue>) {
    let lines = member.iter().map(|path| path.xy).filter(|xy| distinct(xy).nth(1).is_some());
    match member[0].role.family() {
        Some(Family::Point) => {
            let mut points: Vec<Xy> = member.iter().flat_map(|path| path.xy).copied().collect();
            points.sort_by(|a, b| a.partial_cmp(b).expect("coordinates are finite"));
            found.extend(points.windows(2).filter(|two| two[0] == two[1]).map(|two| Problem::NotSimple.at(two[0])));
        }
        Some(Family::Line) => check_lines(&Linework::new(lines), found),
        Some(Family::Area) => lines
            .filter(|ring| ring.first() != ring.last() || !is_small_and_simple(ring))
            .for_each(|ring| check_lines(&Linework::new([ring].into_iter()), found)),
        None => {}
    }
}

fn check_lines(lines: &Linework, found: &mut Vec<Issue>) {
    let most = found.len() + MOST_CROSSINGS;
    lines.contacts(|contact| {
        let is_at_end = |Edge { xy, from, .. }: Edge<'_>| {
            (from == 0 && xy[0] == contact.place) || (from + 2 == xy.len() && xy[from + 1] == contact.place)
        };
        let is_open = |edge: Edge<'_>| edge.xy.first() != edge.xy.last();
        let [a, b] = contact.edges;
        if !(contact.is_touch && is_at_end(a) && is_at_end(b) && (a.path == b.path || (is_open(a) && is_open(b)))) {
            found.push(Problem::NotSimple.at(contact.place));
        }
        found.len() >= most
    });
}
