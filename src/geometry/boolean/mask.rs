//! Areas that are asked many questions, each at the cost of the edges near it.

use crate::geometry::{AreaLocator, Bounds, BoxTree, Geometry, Location, Xy, edges};

/// More masks than this are searched by a tree.
const SCANNED_MASKS: usize = 16;

/// An area with its boundary, by the even-odd rule.
#[derive(Clone, Copy)]
pub struct Mask<'a> {
    pub area: Geometry<'a>,
    /// Around all of the area that will be asked about.
    pub bounds: Bounds,
    pub locator: &'a AreaLocator,
}

impl Mask<'_> {
    #[inline]
    pub(super) fn covers(&self, point: Xy) -> bool {
        self.bounds.contains(&Bounds::at(point)) && self.locator.locate(self.area, point) != Location::Outside
    }

    /// Whether `test` holds for any edge whose box meets `query`.
    #[inline]
    pub(super) fn any_edge(&self, query: &Bounds, mut test: impl FnMut([Xy; 2]) -> bool) -> bool {
        let xy = self.area.xy();
        let mut near = |from: usize, to: usize| {
            Bounds::at(xy[from]).union(Bounds::at(xy[to])).intersects(query) && test([xy[from], xy[to]])
        };
        self.bounds.intersects(query)
            && match self.locator.edges(self.area) {
                Some(tree) => tree.any(query, near),
                None => edges(self.area).any(|(from, to)| near(from, to)),
            }
    }
}

/// The union of some masks.
pub(super) struct Masks<'a> {
    all: &'a [Mask<'a>],
    tree: Option<BoxTree>,
}

impl<'a> Masks<'a> {
    pub fn new(all: &'a [Mask<'a>]) -> Self {
        let tree = || BoxTree::new(&all.iter().map(|mask| mask.bounds).collect::<Vec<_>>());
        Self { all, tree: (all.len() > SCANNED_MASKS).then(tree) }
    }

    fn any(&self, query: &Bounds, mut test: impl FnMut(&Mask<'a>) -> bool) -> bool {
        match &self.tree {
            Some(tree) => tree.any(query, |at| test(&self.all[at as usize])),
            None => self.all.iter().any(test),
        }
    }

    pub fn covers(&self, point: Xy) -> bool {
        self.any(&Bounds::at(point), |mask| mask.covers(point))
    }

    /// Calls `found` for each edge whose box meets `query`, in no useful order.
    pub fn search(&self, query: &Bounds, mut found: impl FnMut([Xy; 2])) {
        self.any(query, |mask| {
            mask.any_edge(query, |edge| {
                found(edge);
                false
            })
        });
    }
}
