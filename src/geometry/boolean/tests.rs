use super::*;

#[test]
fn anticlockwise_is_positive_and_vertices_come_back() {
    let mut ring = vec![[0.1, 0.1], [1000.3, 0.1], [0.1, 70.7], [0.1, 0.1]];
    let resolved = resolve(&[&ring], Fill::Positive);
    assert!(resolved[0][0].len() == 4 && resolved[0][0].iter().all(|point| ring.contains(point)));
    ring.reverse();
    assert!(resolve(&[&ring], Fill::Positive).is_empty());
}
