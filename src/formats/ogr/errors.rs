//! GDAL reports most failures to a handler and carries on, so each use of it is watched.

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use gdal_sys::{CPLErr, CPLErrorNum};

use crate::error::{Error, Result};
use crate::notes::Notes;

#[derive(Default)]
struct Heard {
    failure: Option<String>,
    warnings: Vec<String>,
}

thread_local! {
    static HEARD: RefCell<Heard> = RefCell::default();
}

unsafe extern "C" fn listen(severity: CPLErr::Type, _: CPLErrorNum, message: *const c_char) {
    // SAFETY: GDAL passes a string that lasts for the call.
    let text = || unsafe { CStr::from_ptr(message) }.to_string_lossy().trim().replace('\n', " ");
    HEARD.with_borrow_mut(|heard| match severity {
        CPLErr::CE_Failure | CPLErr::CE_Fatal => drop(heard.failure.get_or_insert_with(text)),
        CPLErr::CE_Warning => _ = keep(&mut heard.warnings, &text()),
        _ => {}
    });
}

/// While it lives, GDAL prints nothing on this thread, and its first failure and warnings are kept.
pub struct Watch(PhantomData<*const ()>);

impl Watch {
    pub fn new() -> Self {
        HEARD.take();
        // SAFETY: GDAL's stack of handlers is per thread, and `Watch` is not `Send`.
        unsafe { gdal_sys::CPLPushErrorHandler(Some(listen)) };
        Self(PhantomData)
    }

    /// Fails if GDAL did since the last check.
    pub fn check(&self, warnings: &mut Warnings) -> Result<()> {
        let Heard { failure, warnings: heard } = HEARD.take();
        for warning in heard {
            if warning.contains("Will be clamped") {
                return Err(Error::failed("it has an integer past 64 bits, which GDAL would change")
                    .help("put such numbers in quotes, so that they are read as text"));
            }
            if keep(&mut warnings.told, &warning) {
                warnings.notes.say(format!("GDAL warns: {warning}"));
            }
        }
        failure.map_or(Ok(()), |failure| Err(Error::failed(format!("GDAL says: {failure}"))))
    }
}

/// Passes the first few kinds of warning about one dataset on to the notes.
pub struct Warnings {
    notes: Notes,
    told: Vec<String>,
}

impl Warnings {
    pub fn new(notes: &Notes) -> Self {
        Self { notes: notes.clone(), told: Vec::new() }
    }
}

/// Adds a warning unless there are enough, or one differs from it only in numbers and quoted values.
fn keep(kept: &mut Vec<String>, warning: &str) -> bool {
    const MOST: usize = 5;
    fn wording(text: &str) -> impl Iterator<Item = char> {
        text.split(['\'', '"']).step_by(2).flat_map(str::chars).filter(|it| it.is_alphabetic())
    }
    let is_new = kept.len() < MOST && !kept.iter().any(|earlier| wording(earlier).eq(wording(warning)));
    kept.extend(is_new.then(|| warning.to_owned()));
    is_new
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: pops what `new` pushed.
        unsafe { gdal_sys::CPLPopErrorHandler() };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn warnings_that_differ_only_in_their_values_are_kept_once() {
        let mut kept = Vec::new();
        for warning in ["Bad value 'a' in row 1", "Bad value 'bc' in row 20", "Ring 3 is open"] {
            super::keep(&mut kept, warning);
        }
        assert_eq!(kept, ["Bad value 'a' in row 1", "Ring 3 is open"]);
    }
}
