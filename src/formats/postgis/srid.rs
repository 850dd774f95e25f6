//! Coordinate systems to and from `spatial_ref_sys`.

use postgres::Client;

use crate::error::{Error, Result};
use crate::feature::Crs;
use crate::notes::Notes;

fn of_geography(code: impl std::fmt::Display) -> Crs {
    Crs::of_geography(&format!("EPSG:{code}"))
}

pub fn crs_of(client: &mut Client, srid: i32, is_geography: bool) -> Result<Option<Crs>> {
    let row = client.query_opt(
        "SELECT CASE WHEN upper(auth_name) = 'EPSG' AND auth_srid < 32768 THEN auth_srid END,
                coalesce(nullif(trim(srtext), ''), nullif(trim(proj4text), '') || ' +type=crs')
         FROM spatial_ref_sys WHERE srid = $1",
        &[&srid],
    )?;
    Ok(row.and_then(|row| match row.get::<_, Option<i32>>(0) {
        Some(code) if is_geography => Some(of_geography(code)),
        Some(code) => Some(Crs::declared(&format!("EPSG:{code}"))),
        None => row.get::<_, Option<&str>>(1).map(Crs::declared),
    }))
}

/// By its code, else by its meaning, else a new entry.
pub fn srid_of(client: &mut Client, crs: Option<&Crs>, notes: &Notes) -> Result<i32> {
    let Some(crs) = crs else {
        notes.say("the data has no coordinate system, so its SRID is 0");
        return Ok(0);
    };
    let code = crs.epsg().map(|code| code as i32);
    let by_code = "SELECT srid FROM spatial_ref_sys WHERE upper(auth_name) = 'EPSG' AND auth_srid = $1
                   ORDER BY srid <> $1, srid LIMIT 1";
    if let Some(row) = client.query_opt(by_code, &[&code])? {
        return Ok(row.get(0));
    }
    let wkt = crs.to_wkt1()?.map_or_else(|| crs.to_wkt(), Ok)?;
    // PROJ has searched EPSG's. Of the thousands of others, only those of the same projection are worth parsing.
    let candidates = "SELECT srid, srtext FROM spatial_ref_sys
        WHERE srtext <> '' AND upper(auth_name) IS DISTINCT FROM 'EPSG' AND (auth_name IS DISTINCT FROM 'ESRI'
            OR substring(srtext, 'PROJECTION[^]]*') IS NOT DISTINCT FROM substring($1::text, 'PROJECTION[^]]*'))
        ORDER BY srtext <> $1, srid";
    let is_same = |row: &postgres::Row| crs.same_as(&Crs::declared(row.get(1))).unwrap_or(false);
    if let Some(row) = client.query(candidates, &[&wkt])?.into_iter().find(is_same) {
        return Ok(row.get(0));
    }
    // PostGIS leaves these numbers to its users.
    let add = "INSERT INTO spatial_ref_sys (srid, auth_name, auth_srid, srtext)
        SELECT coalesce(max(srid) + 1, 910000), CASE WHEN $1::int > 0 THEN 'EPSG' END, $1, $2::text
        FROM spatial_ref_sys WHERE srid BETWEEN 910000 AND 998999 RETURNING srid";
    let refused = |cause| {
        Error::from(cause)
            .within(format!("{crs} is not in spatial_ref_sys, and cannot be added"))
            .help("have the database's owner add it, or reproject with --to-crs")
    };
    let srid = client.query_one(add, &[&code, &wkt]).map_err(refused)?.get(0);
    notes.say(format!("{crs} is added to spatial_ref_sys as SRID {srid}"));
    Ok(srid)
}
