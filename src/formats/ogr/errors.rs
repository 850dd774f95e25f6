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
    warning: Option<String>,
}

thread_local! {
    static HEARD: RefCell<Heard> = RefCell::default();
}

unsafe extern "C" fn listen(severity: CPLErr::Type, _: CPLErrorNum, message: *const c_char) {
    // SAFETY: GDAL passes a string that lasts for the call.
    let text = || unsafe { CStr::from_ptr(message) }.to_string_lossy().trim().to_owned();
    HEARD.with_borrow_mut(|heard| match severity {
        CPLErr::CE_Failure | CPLErr::CE_Fatal => drop(heard.failure.get_or_insert_with(text)),
        CPLErr::CE_Warning => drop(heard.warning.get_or_insert_with(text)),
        _ => {}
    });
}

/// While it lives, GDAL prints nothing on this thread, and its first failure and warning are kept.
pub struct Watch(PhantomData<*const ()>);

impl Watch {
    pub fn new() -> Self {
        HEARD.take();
        // SAFETY: GDAL's stack of handlers is per thread, and `Watch` is not `Send`.
        unsafe { gdal_sys::CPLPushErrorHandler(Some(listen)) };
        Self(PhantomData)
    }

    /// Fails if GDAL did since the last check. A warning goes to the notes.
    pub fn check(&self, notes: &Notes) -> Result<()> {
        let Heard { failure, warning } = HEARD.take();
        warning.inspect(|warning| notes.say(format!("GDAL warns: {warning}")));
        failure.map_or(Ok(()), |failure| Err(Error::failed(format!("GDAL says: {failure}"))))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: pops what `new` pushed.
        unsafe { gdal_sys::CPLPopErrorHandler() };
    }
}
