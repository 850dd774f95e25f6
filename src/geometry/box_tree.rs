//! A packed R-tree, built once and searched many times.
//!
//! A node holds its 16 boxes as single-precision lanes, so one visit is a few vector comparisons.
//! Boxes and queries are rounded by the same monotone function: a search may report an item that
//! only nearly meets the query, and never misses one that does.

use wide::f32x4;

use super::{Bounds, Xy};

const FAN_OUT: usize = 16;
/// Fewer items than this are not worth another thread.
const PARALLEL_ITEMS: usize = 1 << 14;

/// West, south, east, north, relative to the tree's origin.
type Rounded = [f32; 4];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node([[f32; FAN_OUT]; 4]);

impl Node {
    fn new(children: impl Iterator<Item = Rounded>) -> Self {
        // NaN compares false, so unused lanes meet nothing.
        let mut lanes = [[f32::NAN; FAN_OUT]; 4];
        for (child, edges) in children.enumerate() {
            (0..4).for_each(|edge| lanes[edge][child] = edges[edge]);
        }
        Self(lanes)
    }

    fn extent(&self) -> Rounded {
        let outermost = |edge: usize| self.0[edge].into_iter().fold(f32::NAN, [f32::min, f32::max][edge / 2]);
        [0, 1, 2, 3].map(outermost)
    }

    /// A child's box, widened by what rounding may have taken.
    #[inline]
    fn child(&self, child: usize, origin: Xy) -> Bounds {
        let outward = |edge: usize, sign: f64| {
            let rounded = f64::from(self.0[edge][child]) * sign;
            let finite = if rounded < f64::from(f32::MIN) { f64::from(f32::MIN) } else { rounded };
            (finite + finite.abs() * f64::from(f32::EPSILON) + f64::from(f32::MIN_POSITIVE)) * sign + origin[edge % 2]
        };
        Bounds { min: [outward(0, -1.0), outward(1, -1.0)], max: [outward(2, 1.0), outward(3, 1.0)] }
    }

    /// A bit for each child that meets the query.
    #[inline]
    fn meeting(&self, query: &[f32x4; 4]) -> u32 {
        let [west, south, east, north]: &[[f32x4; FAN_OUT / 4]; 4] = bytemuck::cast_ref(&self.0);
        (0..FAN_OUT / 4).fold(0, |mask, at| {
            let across = west[at].simd_le(query[2]) & east[at].simd_ge(query[0]);
            let along = south[at].simd_le(query[3]) & north[at].simd_ge(query[1]);
            mask | (across & along).to_bitmask() << (4 * at)
        })
    }
}

/// Finds the items whose boxes meet a box.
pub struct BoxTree {
    origin: Xy,
    /// From the leaves up to the root. Child `c` of node `n` is number `n * FAN_OUT + c` on the level below.
    levels: Vec<Vec<Node>>,
    items: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Item {
    centre: [f32; 2],
    number: u32,
}

impl BoxTree {
    /// Items are numbered as in `boxes`. Empty boxes are never found.
    pub fn new(boxes: &[Bounds]) -> Self {
        let (origin, items) = (origin_for(boxes), packing_order(boxes, FAN_OUT));
        let leaf = |items: &[u32]| Node::new(items.iter().map(|item| round(&boxes[*item as usize], origin)));
        let mut levels: Vec<Vec<Node>> = vec![items.chunks(FAN_OUT).map(leaf).collect()];
        while let Some(below) = levels.last().filter(|level| level.len() > 1) {
            levels.push(below.chunks(FAN_OUT).map(|nodes| Node::new(nodes.iter().map(Node::extent))).collect());
        }
        Self { origin, levels, items }
    }

    /// Calls `found` once for each item that may meet `query`, in no useful order.
    #[inline]
    pub fn search(&self, query: &Bounds, mut found: impl FnMut(u32)) {
        self.any(query, |item| {
            found(item);
            false
        });
    }

    /// As `search`, but it stops at the first item for which `test` holds.
    #[inline]
    pub fn any(&self, query: &Bounds, mut test: impl FnMut(u32) -> bool) -> bool {
        if self.items.is_empty() {
            return false;
        }
        let query = round(query, self.origin).map(f32x4::splat);
        let root = self.levels.len() - 1;
        // The children still to visit on each level; 16^8 covers every u32.
        let mut waiting = [0; 8];
        let (mut level, mut node) = (root, 0);
        waiting[root] = self.levels[root][0].meeting(&query);
        loop {
            if waiting[level] == 0 {
                if level == root {
                    return false;
                }
                (level, node) = (level + 1, node / FAN_OUT);
                continue;
            }
            let child = node * FAN_OUT + waiting[level].trailing_zeros() as usize;
            waiting[level] &= waiting[level] - 1;
            if level == 0 {
                if test(self.items[child]) {
                    return true;
                }
            } else {
                (level, node) = (level - 1, child);
                waiting[level] = self.levels[level][node].meeting(&query);
            }
        }
    }

    /// Visits every item whose box has a `gap` within the limit, going into the nearest box first.
    /// `visit` gives the limit from then on. A box's gap must not be more than that of one inside it.
    #[inline]
    pub fn nearest_first(&self, gap: impl Fn(&Bounds) -> f64, mut limit: f64, mut visit: impl FnMut(u32) -> f64) {
        if !self.items.is_empty() {
            self.descend(self.levels.len() - 1, 0, &gap, &mut limit, &mut visit);
        }
    }

    fn descend(
        &self,
        level: usize,
        node: usize,
        gap: &impl Fn(&Bounds) -> f64,
        limit: &mut f64,
        visit: &mut impl FnMut(u32) -> f64,
    ) {
        let below = if level == 0 { self.items.len() } else { self.levels[level - 1].len() };
        let (boxes, mut gaps) = (&self.levels[level][node], [0.0; FAN_OUT]);
        let gaps = &mut gaps[..FAN_OUT.min(below - node * FAN_OUT)];
        gaps.iter_mut().enumerate().for_each(|(child, it)| *it = gap(&boxes.child(child, self.origin)));
        loop {
            let nearer =
                |best: (usize, f64), (child, gap): (usize, &f64)| if *gap <= best.1 { (child, *gap) } else { best };
            let (child, _) = gaps.iter().enumerate().fold((FAN_OUT, *limit), nearer);
            let Some(taken) = gaps.get_mut(child) else { return };
            *taken = f64::NAN;
            match level {
                0 => *limit = visit(self.items[node * FAN_OUT + child]),
                _ => self.descend(level - 1, node * FAN_OUT + child, gap, limit, visit),
            }
        }
    }
}

#[inline]
fn round(bounds: &Bounds, origin: Xy) -> Rounded {
    let edges = bounds.edges();
    [0, 1, 2, 3].map(|edge| (edges[edge] - origin[edge % 2]) as f32)
}

/// Any place among the data keeps the precision of single floats where it is needed.
fn origin_for(boxes: &[Bounds]) -> Xy {
    let finite = |centre: &Xy| centre.iter().all(|ordinate| ordinate.is_finite());
    boxes[boxes.len() / 2..].iter().map(Bounds::centre).find(finite).unwrap_or_default()
}

/// The numbers of the boxes that are not empty, such that each run of `fan_out`, and of its powers, is a good node.
pub fn packing_order(boxes: &[Bounds], fan_out: usize) -> Vec<u32> {
    let origin = origin_for(boxes);
    let mut items = Vec::with_capacity(boxes.len());
    let mut region = Bounds::EMPTY;
    for (number, bounds) in (0..).zip(boxes).filter(|(_, bounds)| !bounds.is_empty()) {
        let centre = [0, 1].map(|axis| bounds.centre()[axis] - origin[axis]);
        region = region.union(Bounds::at(centre));
        items.push(Item { centre: centre.map(|ordinate| ordinate as f32), number });
    }
    arrange(&mut items, region, fan_out);
    items.iter().map(|item| item.number).collect()
}

/// Orders items so that each node's are close together. Cuts go by rank, so outliers and hot spots do no harm.
fn arrange(items: &mut [Item], region: Bounds, fan_out: usize) {
    if items.len() <= fan_out {
        return;
    }
    let subtree = fan_out.pow((items.len() - 1).ilog(fan_out));
    let cut = items.len().div_ceil(subtree) / 2 * subtree;
    let axis = usize::from(region.size()[1] > region.size()[0]);
    let (_, pivot, _) = items.select_nth_unstable_by(cut, |a, b| a.centre[axis].total_cmp(&b.centre[axis]));
    let (mut low_region, mut high_region) = (region, region);
    low_region.max[axis] = f64::from(pivot.centre[axis]);
    high_region.min[axis] = low_region.max[axis];
    let (low, high) = items.split_at_mut(cut);
    // Outside a pool, `join` would start one, and worker processes must not.
    if cut >= PARALLEL_ITEMS && rayon::current_thread_index().is_some() {
        rayon::join(|| arrange(low, low_region, fan_out), || arrange(high, high_region, fan_out));
    } else {
        arrange(low, low_region, fan_out);
        arrange(high, high_region, fan_out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(2);
        for count in [0, 1, 16, 17, 256, 257, 5000] {
            let mut any_box = || {
                let corner = [5e6 + f64::from(random.u32(..300)), f64::from(random.u32(..300))];
                let size = f64::from(random.u32(..20));
                if size == 7.0 { Bounds::EMPTY } else { Bounds::of(&[corner, corner.map(|at| at + size)]) }
            };
            let boxes: Vec<Bounds> = (0..count).map(|_| any_box()).collect();
            let tree = BoxTree::new(&boxes);
            for query in (0..200).map(|_| any_box()) {
                let mut found = Vec::new();
                tree.search(&query, |item| found.push(item));
                found.sort_unstable();
                let scan: Vec<u32> = (0..count).filter(|item| boxes[*item as usize].intersects(&query)).collect();
                assert_eq!(found, scan);
            }
        }
    }

    #[test]
    fn rounding_loses_no_box() {
        let places = [[1e300, -1e300], [0.1, 0.2], [5e6 + 1e-9, 1e-30], [f64::MAX, f64::MIN]];
        let tree = BoxTree::new(&places.map(Bounds::at));
        for (number, place) in (0..).zip(places) {
            let mut found = Vec::new();
            tree.search(&Bounds::at(place), |item| found.push(item));
            assert!(found.contains(&number));
        }
    }
}
