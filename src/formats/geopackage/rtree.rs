//! The spatial index, packed here and written straight into the tables behind SQLite's R-tree.
//!
//! A node is a blob of fixed size, big-endian: the tree's depth (in the root, which is node 1), the number of
//! entries, and for each the id of a feature or node and its box in single precision.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::cells::Cells;
use super::database::{damaged, quoted};
use crate::error::Result;
use crate::feature::BATCH_ROWS;
use crate::geometry::{Bounds, packing_order};
use crate::threads::Threads;

const HEADER_BYTES: usize = 4;
const ENTRY_BYTES: usize = 24;

pub fn name(table: &str, column: &str) -> String {
    format!("rtree_{table}_{column}")
}

/// The triggers that the standard prescribes. The program that edits the table supplies their functions.
pub fn triggers(table: &str, column: &str, key: &str) -> String {
    let name = name(table, column);
    let [index, table, column, key] = [&name, table, column, key].map(quoted);
    let (is_present, is_absent) = (
        format!("(NEW.{column} NOTNULL AND NOT ST_IsEmpty(NEW.{column}))"),
        format!("(NEW.{column} ISNULL OR ST_IsEmpty(NEW.{column}))"),
    );
    let edges = ["MinX", "MaxX", "MinY", "MaxY"].map(|edge| format!("ST_{edge}(NEW.{column})")).join(", ");
    let add = format!("INSERT OR REPLACE INTO {index} VALUES (NEW.{key}, {edges});");
    let remove = format!("DELETE FROM {index} WHERE id = OLD.{key};");
    let reshaped = format!("UPDATE OF {column} ON {table} WHEN OLD.{key} = NEW.{key}");
    let renumbered = format!("UPDATE ON {table} WHEN OLD.{key} != NEW.{key}");
    let triggers = [
        ("insert", format!("INSERT ON {table} WHEN {is_present} BEGIN {add}")),
        ("update1", format!("{reshaped} AND {is_present} BEGIN {add}")),
        ("update2", format!("{reshaped} AND {is_absent} BEGIN {remove}")),
        ("update3", format!("{renumbered} AND {is_present} BEGIN {remove} {add}")),
        (
            "update4",
            format!("{renumbered} AND {is_absent} BEGIN DELETE FROM {index} WHERE id IN (OLD.{key}, NEW.{key});"),
        ),
        ("delete", format!("DELETE ON {table} WHEN OLD.{column} NOTNULL BEGIN {remove}")),
    ];
    triggers
        .map(|(suffix, body)| format!("CREATE TRIGGER {} AFTER {body} END;", quoted(&format!("{name}_{suffix}"))))
        .concat()
}

/// Features and their boxes, in the order of their ids.
#[derive(Default)]
pub struct Entries {
    pub ids: Vec<i64>,
    pub boxes: Vec<Bounds>,
}

impl Entries {
    pub fn read(connection: &Connection, index: &str) -> Result<Self> {
        let mut query = connection.prepare(&format!("SELECT * FROM {} ORDER BY 1", quoted(index)))?;
        let entries = query.query_map([], |row| {
            let (id, west, east, south, north) = row.try_into()?;
            Ok::<(i64, Bounds), _>((id, Bounds { min: [west, south], max: [east, north] }))
        })?;
        let (ids, boxes) = entries.collect::<Result<_, _>>()?;
        Ok(Self { ids, boxes })
    }

    /// Makes these all that `index` holds. Empty boxes are left out.
    pub fn store(&self, connection: &Connection, index: &str, threads: &Threads) -> Result<()> {
        let [nodes, leaves, parents] = ["node", "rowid", "parent"].map(|part| quoted(&format!("{index}_{part}")));
        let sql = format!("SELECT length(data) FROM {nodes} WHERE nodeno = 1");
        let node_bytes: usize = connection.query_row(&sql, [], |row| row.get(0))?;
        let fan_out =
            Some(node_bytes.saturating_sub(HEADER_BYTES) / ENTRY_BYTES).filter(|it| *it > 1).ok_or_else(damaged)?;
        let order = threads.install(|| packing_order(&self.boxes, fan_out));
        if order.is_empty() {
            return Ok(());
        }
        connection.execute_batch(&format!("DELETE FROM {nodes}; DELETE FROM {leaves}; DELETE FROM {parents}"))?;
        let mut insert = connection.prepare(&format!("INSERT INTO {nodes} VALUES (?, ?)"))?;
        let mut level: Vec<_> = order.iter().map(|at| (self.ids[*at as usize], self.boxes[*at as usize])).collect();
        let (mut leaf_of, mut parent_of, mut numbers) = (vec![None; self.ids.len()], Vec::new(), 2..);
        for depth in 0.. {
            let (is_root, mut above) = (level.len() <= fan_out, Vec::new());
            for (entries, number) in level.chunks(fan_out).zip(&mut numbers) {
                let number = if is_root { 1 } else { number };
                insert.execute((number, node(entries, if is_root { depth } else { 0 }, node_bytes)))?;
                above.push((number, entries.iter().map(|(_, bounds)| *bounds).collect()));
            }
            let holder = |place: usize| above[place / fan_out].0;
            if depth == 0 {
                order.iter().enumerate().for_each(|(place, at)| leaf_of[*at as usize] = Some(holder(place)));
            } else {
                parent_of.extend(level.iter().enumerate().map(|(place, (child, _))| [*child, holder(place)]));
            }
            if is_root {
                break;
            }
            level = above;
        }
        insert_pairs(connection, &leaves, self.ids.iter().zip(leaf_of).filter_map(|(id, leaf)| Some([*id, leaf?])))?;
        insert_pairs(connection, &parents, parent_of.into_iter())
    }
}

fn node(entries: &[(i64, Bounds)], depth: u16, size: usize) -> Vec<u8> {
    let down = |edge: f64| if f64::from(edge as f32) > edge { (edge as f32).next_down() } else { edge as f32 };
    let up = |edge: f64| -down(-edge);
    let mut bytes = Vec::with_capacity(size);
    bytes.extend_from_slice([depth, entries.len() as u16].map(u16::to_be_bytes).as_flattened());
    for (id, Bounds { min, max }) in entries {
        bytes.extend_from_slice(&id.to_be_bytes());
        bytes.extend_from_slice(
            [down(min[0]), up(max[0]), down(min[1]), up(max[1])].map(f32::to_be_bytes).as_flattened(),
        );
    }
    bytes.resize(size, 0);
    bytes
}

fn insert_pairs(connection: &Connection, table: &str, pairs: impl Iterator<Item = [i64; 2]>) -> Result<()> {
    let mut pairs = pairs.peekable();
    while pairs.peek().is_some() {
        let mut cells = Cells::new(2);
        pairs.by_ref().take(BATCH_ROWS).flatten().for_each(|number| cells.push(ValueRef::Integer(number)));
        cells.insert(connection, table)?;
    }
    Ok(())
}
