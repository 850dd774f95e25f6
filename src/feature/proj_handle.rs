//! Owned handles on PROJ's catalogue of systems and operations, which the `proj` crate does not expose.
//!
//! SAFETY, for the whole file: a handle holds a non-null pointer that PROJ made with the context that
//! the handle keeps alive. Handles are not `Send`, so a context is only used on its own thread.
//! Strings that PROJ returns are copied before the next call.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Once;

use proj_sys as sys;

use crate::geometry::Xy;

struct Context(*mut sys::PJ_CONTEXT);

impl Drop for Context {
    fn drop(&mut self) {
        unsafe { sys::proj_context_destroy(self.0) };
    }
}

thread_local! {
    static CONTEXT: Rc<Context> = unsafe {
        // New contexts copy the default one, so this also keeps the `proj` crate from printing a line for each bad point.
        static QUIET: Once = Once::new();
        QUIET.call_once(|| { sys::proj_log_level(null_mut(), sys::PJ_LOG_LEVEL_PJ_LOG_NONE); });
        Rc::new(Context(sys::proj_context_create()))
    };
}

fn copied(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// A coordinate system, or an operation between two.
pub struct Object(*mut sys::PJ, Rc<Context>);

impl Drop for Object {
    fn drop(&mut self) {
        unsafe { sys::proj_destroy(self.0) };
    }
}

impl Object {
    fn own(pointer: *mut sys::PJ, context: &Rc<Context>) -> Option<Self> {
        (!pointer.is_null()).then(|| Self(pointer, context.clone()))
    }

    fn context(&self) -> *mut sys::PJ_CONTEXT {
        self.1.0
    }

    /// From WKT, PROJJSON, a PROJ string or a code. Nothing if that is not a coordinate system.
    pub fn crs(definition: &str) -> Option<Self> {
        let definition = CString::new(definition).ok()?;
        let object =
            CONTEXT.with(|context| Self::own(unsafe { sys::proj_create(context.0, definition.as_ptr()) }, context));
        object.filter(|object| unsafe { sys::proj_is_crs(object.0) } != 0)
    }

    fn is(&self, kind: sys::PJ_TYPE) -> bool {
        unsafe { sys::proj_get_type(self.0) == kind }
    }

    /// Whether it carries its own shift to WGS 84.
    pub fn is_bound(&self) -> bool {
        self.is(sys::PJ_TYPE_PJ_TYPE_BOUND_CRS)
    }

    pub fn is_geographic(&self) -> bool {
        self.is(sys::PJ_TYPE_PJ_TYPE_GEOGRAPHIC_2D_CRS) || self.is(sys::PJ_TYPE_PJ_TYPE_GEOGRAPHIC_3D_CRS)
    }

    pub fn is_projected(&self) -> bool {
        self.is(sys::PJ_TYPE_PJ_TYPE_PROJECTED_CRS)
    }

    pub fn unbound(self) -> Self {
        let base = self.is_bound().then(|| unsafe { sys::proj_get_source_crs(self.context(), self.0) });
        base.and_then(|base| Self::own(base, &self.1)).unwrap_or(self)
    }

    /// Without its system of heights.
    pub fn horizontal(self) -> Self {
        let is_compound = self.is(sys::PJ_TYPE_PJ_TYPE_COMPOUND_CRS);
        let first = is_compound.then(|| unsafe { sys::proj_crs_get_sub_crs(self.context(), self.0, 0) });
        first.and_then(|first| Self::own(first, &self.1)).unwrap_or(self)
    }

    /// A system or an operation with east before north.
    pub fn east_first(self) -> Self {
        Self::own(unsafe { sys::proj_normalize_for_visualization(self.context(), self.0) }, &self.1).unwrap_or(self)
    }

    pub fn geodetic(&self) -> Option<Self> {
        Self::own(unsafe { sys::proj_crs_get_geodetic_crs(self.context(), self.0) }, &self.1)
    }

    /// An axis's direction, and the metres or radians in its unit.
    pub fn axis(&self, number: c_int) -> Option<(String, f64)> {
        let system = Self::own(unsafe { sys::proj_crs_get_coordinate_system(self.context(), self.0) }, &self.1)?;
        let (mut direction, mut unit, none) = (null(), 0.0, null_mut());
        unsafe {
            sys::proj_cs_get_axis_info(
                self.context(),
                system.0,
                number,
                none,
                none,
                &mut direction,
                &mut unit,
                none,
                none,
                none,
            )
        };
        Some((copied(direction)?, unit))
    }

    pub fn is_north_first(&self) -> bool {
        self.axis(1).is_some_and(|(direction, _)| direction == "east")
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        let criterion = sys::PJ_COMPARISON_CRITERION_PJ_COMP_EQUIVALENT_EXCEPT_AXIS_ORDER_GEOGCRS;
        unsafe { sys::proj_is_equivalent_to_with_ctx(self.context(), self.0, other.0, criterion) != 0 }
    }

    pub fn name(&self) -> String {
        copied(unsafe { sys::proj_get_name(self.0) }).unwrap_or_default()
    }

    /// The EPSG code that it states.
    pub fn epsg(&self) -> Option<u32> {
        let (authority, code) = unsafe { (sys::proj_get_id_auth_name(self.0, 0), sys::proj_get_id_code(self.0, 0)) };
        copied(authority).filter(|authority| authority == "EPSG").and(copied(code))?.parse().ok()
    }

    /// The EPSG systems that resemble it, the likeliest first.
    pub fn lookalikes(&self) -> Vec<Self> {
        let list = unsafe { sys::proj_identify(self.context(), self.0, c"EPSG".as_ptr(), null(), null_mut()) };
        List(list, self.1.clone()).objects()
    }

    pub fn wkt(&self, dialect: sys::PJ_WKT_TYPE) -> Option<String> {
        copied(unsafe {
            sys::proj_as_wkt(self.context(), self.0, dialect, [c"MULTILINE=NO".as_ptr(), null()].as_ptr())
        })
    }

    pub fn projjson(&self) -> Option<String> {
        copied(unsafe { sys::proj_as_projjson(self.context(), self.0, null()) })
    }

    pub fn proj_string(&self) -> Option<String> {
        copied(unsafe { sys::proj_as_proj_string(self.context(), self.0, sys::PJ_PROJ_STRING_TYPE_PJ_PROJ_5, null()) })
    }

    /// In metres, where the operation states it.
    pub fn accuracy(&self) -> Option<f64> {
        Some(unsafe { sys::proj_coordoperation_get_accuracy(self.context(), self.0) }).filter(|metres| *metres >= 0.0)
    }

    /// Whether the operation treats two different datums as one, for want of a known shift.
    pub fn is_ballpark(&self) -> bool {
        unsafe { sys::proj_coordoperation_has_ballpark_transformation(self.context(), self.0) != 0 }
    }

    pub fn uses_grids(&self) -> bool {
        unsafe { sys::proj_coordoperation_get_grid_used_count(self.context(), self.0) > 0 }
    }

    /// The operations to `target` that this machine has the grids for, best first, as `cs2cs` would consider them.
    pub fn operations_to(&self, target: &Self) -> List {
        let context = self.context();
        unsafe {
            let search = sys::proj_create_operation_factory_context(context, null());
            let partial = sys::PROJ_SPATIAL_CRITERION_PROJ_SPATIAL_CRITERION_PARTIAL_INTERSECTION;
            sys::proj_operation_factory_context_set_spatial_criterion(context, search, partial);
            let usable = sys::PROJ_GRID_AVAILABILITY_USE_PROJ_GRID_AVAILABILITY_DISCARD_OPERATION_IF_MISSING_GRID;
            sys::proj_operation_factory_context_set_grid_availability_use(context, search, usable);
            let list = sys::proj_create_operations(context, self.0, target.0, search);
            sys::proj_operation_factory_context_destroy(search);
            List(list, self.1.clone())
        }
    }
}

/// A list of objects, whose pointer is null if the search failed.
pub struct List(*mut sys::PJ_OBJ_LIST, Rc<Context>);

impl Drop for List {
    fn drop(&mut self) {
        unsafe { sys::proj_list_destroy(self.0) };
    }
}

impl List {
    pub fn objects(&self) -> Vec<Object> {
        let count: c_int = if self.0.is_null() { 0 } else { unsafe { sys::proj_list_get_count(self.0) } };
        (0..count).filter_map(|at| Object::own(unsafe { sys::proj_list_get(self.1.0, self.0, at) }, &self.1)).collect()
    }

    /// Of a list of operations that is not empty, the most accurate that covers a point in the source's axis order.
    pub fn best_at(&self, [first, second]: Xy) -> Option<usize> {
        let point = sys::PJ_COORD { v: [first, second, 0.0, f64::INFINITY] };
        unsafe { sys::proj_get_suggested_operation(self.1.0, self.0, sys::PJ_DIRECTION_PJ_FWD, point) }.try_into().ok()
    }
}
