use super::*;
use crate::geometry::{Dimensions, Geometries, GeometryBuilder, Xy, jts};

fn rules(checks: &[Check]) -> Rules<'_> {
    Rules { checks, spike_angle: 5.0, aspect: 1.0 }
}

/// The ids of the cases with another answer, and the number of cases.
fn replay(operation: &str, answer: impl Fn(Geometry<'_>) -> bool) -> (Vec<String>, usize) {
    let cases = jts::cases(&[operation]);
    let is_wrong = |case: &&jts::Case| answer(case.geometry(0).get(0)).to_string() != case.expected;
    (cases.iter().filter(is_wrong).map(|case| case.id.clone()).collect(), cases.len())
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_validity() {
    // A LINEARRING that crosses itself: no format has that type, so it is read as a line, which may.
    let exceptions = vec!["general/TestValid.xml#45".to_owned()];
    assert_eq!(replay("isValid", is_valid), (exceptions, 841));
}

#[test]
#[ignore = "needs ../shared/data"]
fn jts_simplicity() {
    assert_eq!(replay("isSimple", |geometry| issues(geometry, &rules(&[Check::Simple])).is_empty()), (vec![], 44));
}
