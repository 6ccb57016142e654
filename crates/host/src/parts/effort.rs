//! Bounds gfortran's work on a procedure that is very long even without its parts.
//!
//! gfortran has no options for one procedure, so these hold for the whole file. Its loops are still vectorised.

use super::FRAMES_LEFT_IN_PLACE;
use crate::Rewriter;
use crate::frame::{ALWAYS, Wrapping};
use kilnfort_lower::Remark;
use kilnfort_syntax::Span;

const FRAMES_AT_FULL_EFFORT: usize = 2 * FRAMES_LEFT_IN_PLACE;
/// The passes and searches whose time or memory grows faster than a procedure does, and second copies of vector loops.
const LESS_EFFORT: [&str; 11] = [
    "-fno-gcse",
    "-fno-gcse-after-reload",
    "-fno-tree-pre",
    "-fno-code-hoisting",
    "-fno-tree-vrp",
    "-fno-ree",
    "-fno-thread-jumps",
    "--param=vect-epilogues-nomask=0",
    "--param=sccvn-max-alias-queries-per-access=50",
    "--param=dse-max-alias-queries-per-store=20",
    "--param=ipa-max-aa-steps=500",
];

impl Rewriter<'_> {
    /// Counts the statement if this has a frame, rather than the call of a part.
    pub(crate) fn count_staying_frame(&mut self, span: Span, wrapping: &Wrapping) {
        let lines = || wrapping.opening.iter().chain(&wrapping.closing);
        if lines().any(|line| line == ALWAYS) {
            self.count_staying_statement(span);
        }
        let Some(parts) = &mut self.parts else { return };
        parts.current.allocations_staying += usize::from(lines().any(|line| line.starts_with("call kf_host_grow(")));
        // Each is one more thing that its variable may point to. Loops compile more slowly without this analysis.
        if parts.current.allocations_staying > FRAMES_LEFT_IN_PLACE
            && parts.current.statements_staying > FRAMES_AT_FULL_EFFORT
        {
            self.gfortran_flags.insert("-fno-tree-pta");
        }
    }

    /// Counts a statement that keeps its frame in its procedure, or that stays there while its condition moves.
    pub(crate) fn count_staying_statement(&mut self, span: Span) {
        let Some(parts) = &mut self.parts else { return };
        parts.current.statements_staying += 1;
        if parts.current.statements_staying == FRAMES_AT_FULL_EFFORT + 1 {
            self.gfortran_flags.extend(LESS_EFFORT);
            let text = "Procedure is very long, so this file's host code gets fewer optimisations; -O4 keeps them all";
            self.remarks.push(Remark { span, text: text.into(), negative: true });
        }
    }
}
