use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float32Array, Float64Array, Int32Array, Int64Array, StringArray};
use serde_json::json;

use super::*;
use crate::feature::Field;
use crate::geometry::Geometries;

fn passing(sql: &str) -> Result<Vec<usize>> {
    let columns: [(&str, ArrayRef); 6] = [
        ("N", Arc::new(Int32Array::from(vec![Some(1), Some(2), None, Some(0)]))),
        ("big", Arc::new(Int64Array::from(vec![1 << 53, (1 << 53) + 1, i64::MAX, 0]))),
        ("real", Arc::new(Float64Array::from(vec![0.5, -0.0, 2.0, 1e9]))),
        ("single", Arc::new(Float32Array::from(vec![0.1, 0.2, 0.3, 0.4]))),
        ("Street name", Arc::new(StringArray::from(vec![Some("O'Neil"), Some("Éa"), Some("007"), None]))),
        ("day", Arc::new(Date32Array::from(vec![Some(0), Some(365), None, Some(1)]))),
    ];
    let fields = columns.iter().map(|(name, column)| Field::new(*name, column.data_type().clone())).collect();
    let batch = Batch { columns: columns.map(|(_, column)| column).into(), geometry: Geometries::nulls(4) };
    let values = [("who", json!("O'Neil")), ("trick", json!("x' OR '1'='1")), ("low", json!(-1)), ("two", json!("2"))];
    let parameters = Parameters(values.map(|(name, value)| (name.to_owned(), value)).into());
    let test = Expression::test(&Sql(sql.into()), &parameters, &Schema { fields, ..Schema::default() })?;
    Ok(test.passes(&batch)?.set_indices().collect())
}

#[test]
fn tests_follow_sql() {
    let cases: &[(&str, &[usize])] = &[
        ("n > 0", &[0, 1]),
        ("NOT n > 0", &[3]),
        ("n > 0 OR real = 2", &[0, 1, 2]),
        ("NOT (n > 0 AND real < 0)", &[0, 1, 2, 3]),
        ("n = NULL", &[]),
        ("n IS NULL", &[2]),
        ("(n > 1) IS NOT TRUE", &[0, 2, 3]),
        ("n IS DISTINCT FROM 1", &[1, 2, 3]),
        ("n / 2 = 0.5", &[0]),
        ("1 / n IS NULL", &[2, 3]),
        ("5 % n = 1", &[1]),
        ("-n + 2 * 3 = 4", &[1]),
        ("real = 0", &[1]),
        ("single = 0.1", &[0]),
        ("big = 9007199254740993", &[1]),
        ("n IN (0, 2)", &[1, 3]),
        ("n NOT IN (0, NULL)", &[]),
        ("n IN (real * 2, 0.0)", &[0, 3]),
        ("n NOT BETWEEN 1 AND 2", &[3]),
        ("\"street name\" IN ('007', 'O''Neil')", &[0, 2]),
        ("\"Street name\" LIKE '_a'", &[1]),
        ("\"Street name\" LIKE 'o%'", &[]),
        ("\"Street name\" NOT ILIKE 'é%'", &[0, 2]),
        ("\"Street name\" || n = 'Éa2'", &[1]),
        ("day >= '1971-01-01'", &[1]),
        ("day < DATE '1970-01-02'", &[0]),
        ("1 = 1", &[0, 1, 2, 3]),
        ("true AND n = 1", &[0]),
    ];
    for (sql, expected) in cases {
        assert_eq!(passing(sql).unwrap(), *expected, "{sql}");
    }
}

#[test]
fn parameters_stay_values() {
    assert_eq!(passing("\"Street name\" = ${who}").unwrap(), [0]);
    assert_eq!(passing("\"Street name\" LIKE '${who}%'").unwrap(), [0]);
    assert_eq!(passing("\"Street name\" = '${trick}' OR \"Street name\" = ${trick}").unwrap(), [0usize; 0]);
    assert_eq!(passing("n -${low} = ${two}").unwrap(), [0]);
}

#[test]
fn mistakes_are_named() {
    let long = vec!["n = 1"; 100_000].join(" OR ");
    let cases = [
        ("reel > 0", "did you mean \"real\""),
        ("\"Street name\" = 7", "cannot be compared"),
        ("n = 'abc'", "'abc' is not a valid real"),
        ("day > '31/12/1999'", "'2024-12-31'"),
        ("n + 1", "a test must be boolean"),
        ("n LIKE '1%'", "must be text"),
        ("n >", "not valid SQL"),
        ("n = 1; DROP TABLE x", "should end before ;"),
        ("n = ${nope}", "--set nope="),
        ("big + 1 > 0", "verflow"),
        (&long, "over 2000"),
    ];
    for (sql, expected) in cases {
        let message = passing(sql).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(passing(&vec!["n = 1"; 660].join(" OR ")).unwrap(), [0]);
}
