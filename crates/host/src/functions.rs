//! Functions that are declared by their type alone.
//!
//! gfortran takes `real f` for a variable if `f(x)` first appears in a BLOCK, such as a frame. So wherever there are
//! frames, each such name is declared to be what gfortran would have inferred.

use crate::Rewriter;
use crate::units::before_statement;
use kilnfort_sema::{Attributes, Origin, ScopeId};
use kilnfort_syntax::Span;
use kilnfort_syntax::ast::Stmt;

/// gfortran's intrinsic functions that sema does not know.
const GNU_FUNCTIONS: &str = "\
    access besjn besyn ccotan chdir chmod complex cotand ctime dacosd dasind datan2d datand dbesj0 dbesj1 dbesjn \
    dbesy0 dbesy1 dbesyn dcotan dcotand dtime etime failed_images fdate fget fgetc fnum fput fputc fstat ftell \
    get_team getcwd getgid getpid getuid hostnm ierrno image_index image_status irand isatty kill lcobound link long \
    lstat malloc mclock mclock8 num_images ran rand rename secnds second short signal stat stopped_images symlnk \
    system team_number this_image time time8 ttynam ucobound umask unlink zcotan";

/// The reverse, for the oldest gfortran that we support.
const UNKNOWN_TO_GFORTRAN: &str = "c_associated c_funloc c_loc c_sizeof int_ptr_kind out_of_range";

impl Rewriter<'_> {
    /// `end` is the place after `body`.
    pub(crate) fn declare_functions(&mut self, scope: ScopeId, body: &[Stmt], end: Span) {
        let model = self.model;
        let place = body.get(model[scope].first_executable).map_or(end, before_statement);
        for symbol in model[scope].symbols.iter().map(|&symbol| &model[symbol]) {
            let Some(function) = symbol.procedure().filter(|it| it.attributes.contains(Attributes::KNOWN_BY_USE))
            else {
                continue;
            };
            let is_among = |names: &str| names.split_whitespace().any(|name| name == symbol.name);
            let keyword = match function.origin {
                Origin::Intrinsic if is_among(UNKNOWN_TO_GFORTRAN) => continue,
                Origin::Intrinsic => "intrinsic",
                Origin::External if is_among(GNU_FUNCTIONS) => "intrinsic",
                _ => "external",
            };
            self.edits.declare(place, symbol.span.unwrap_or(end), vec![format!("{keyword} {}", symbol.name)]);
            // gfortran warns that it ignores the type of an intrinsic.
            self.gfortran_flags.insert("-Wno-surprising");
        }
    }
}
