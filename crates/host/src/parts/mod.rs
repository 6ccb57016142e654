//! Moves the later frames of a very long procedure into internal procedures, its *parts*.
//!
//! gfortran's time grows with the square of a procedure's length, and a frame is many times as long as its statement.
//! A part holds several frames, each under a `case`. [`access`] gives the names in them their meanings there.

mod access;
mod dummies;
mod effort;

use crate::Rewriter;
use crate::constructs::before_marker;
use crate::edits::{contains, is_labelled};
use crate::frame::{Wrapping, with_replacements};
use crate::statements::Fate;
use access::{Access, Site};
use kilnfort_sema::{Attributes, ScopeId, ScopeKind, StmtParts, Type};
use kilnfort_syntax::Span;
use kilnfort_syntax::ast::{Argument, Declaration, Expr, ExprKind, Sentinel, Stmt, StmtKind, Unit};
use std::collections::HashMap;

/// Variables that a part names stay in memory throughout its host, so ordinary procedures are left whole.
const FRAMES_LEFT_IN_PLACE: usize = 200;
const FRAMES_PER_PART: usize = 16;
/// The result of a part that evaluates conditions.
const HOLDS: &str = "kf__holds";

/// The parts of a procedure and of its internal procedures.
pub struct Parts {
    host: ScopeId,
    made: Vec<Part>,
    current: Procedure,
}

/// What is known of the procedure being walked.
#[derive(Default)]
struct Procedure {
    is_pure: bool,
    has_openmp: bool,
    has_entry: bool,
    formats: HashMap<u32, String>,
    frames_seen: usize,
    statements_staying: usize,
    allocations_staying: usize,
    /// Generated names up to this number are older than the statement being walked.
    earlier_names: u32,
    /// Those of the `do` loops around it.
    loop_variables: Vec<String>,
    /// The part that takes the next frame, by its head and the loops around it. gfortran refuses a call from a loop to
    /// a procedure that sets the loop's variable, even under another `case`.
    filling: HashMap<(Vec<String>, Vec<String>), usize>,
}

struct Part {
    is_function: bool,
    is_pure: bool,
    dummies: String,
    specification: Vec<String>,
    /// Each frame's lines, and the statement that they stand for.
    frames: Vec<(Span, Vec<String>)>,
}

impl Parts {
    /// Returns the reference that runs `lines`.
    fn add(&mut self, owner: Span, is_function: bool, access: Access, lines: &[String]) -> String {
        let (dummies, actuals): (String, String) =
            access.arguments.iter().map(|(dummy, actual)| (format!(", {dummy}"), format!(", {actual}"))).unzip();
        let result = is_function.then(|| format!("logical :: {HOLDS}"));
        let specification: Vec<String> = access.imports.into_iter().chain(access.declarations).chain(result).collect();
        let key = (specification.clone(), self.current.loop_variables.clone());
        let part = self.current.filling.entry(key).or_insert(self.made.len());
        if self.made.get(*part).is_none_or(|part| part.frames.len() == FRAMES_PER_PART) {
            *part = self.made.len();
            self.made.push(Part {
                is_function,
                is_pure: self.current.is_pure,
                dummies,
                specification,
                frames: Vec::new(),
            });
        }
        let Part { specification, frames, .. } = &mut self.made[*part];
        let (mut formats, lines): (Vec<_>, Vec<_>) = lines.iter().cloned().partition(|line| is_labelled(line));
        formats.retain(|format| !specification.contains(format));
        specification.extend(formats);
        frames.push((owner, lines));
        format!("kf__part{part}({}_4{actuals})", frames.len())
    }

    pub fn begin_statement(&mut self, names_made: u32) {
        self.current.earlier_names = names_made;
    }

    pub fn enter_loop(&mut self, variable: &str) {
        self.current.loop_variables.push(variable.to_string());
    }

    pub fn leave_loop(&mut self) {
        self.current.loop_variables.pop();
    }
}

impl Part {
    /// The lines before and after its cases.
    fn brackets(&self, number: usize) -> [Vec<String>; 2] {
        let reference = format!("kf__part{number}(kf__frame{})", self.dummies);
        let (kind, suffix, recursion) = match self.is_function {
            true => ("function", format!(" result({HOLDS})"), format!("{HOLDS} = {reference}")),
            false => ("subroutine", String::new(), format!("call {reference}")),
        };
        // RECURSIVE keeps the temporaries on the stack, whatever the flags.
        let head = format!("{}recursive {kind} {reference}{suffix}", if self.is_pure { "pure " } else { "" });
        // The test never holds, but hides which case a call takes, or gfortran would copy each back into the host.
        let choice = [
            "integer(4), value :: kf__frame",
            "if (kf__pure_loc(kf__frame) == 0) kf__frame = 0",
            "select case (kf__frame)",
        ];
        // This case never runs. Without it, gfortran would copy back a part that has only one caller.
        let closing =
            ["case default", &recursion, "error stop", "end select", &format!("end {kind}")].map(String::from);
        [[&[head], &self.specification[..], &choice.map(String::from)].concat(), closing.into()]
    }
}

impl Procedure {
    fn survey(&mut self, body: &[Stmt]) {
        for stmt in body {
            match &stmt.kind {
                StmtKind::Directive(directive) => self.has_openmp |= directive.sentinel == Sentinel::OpenMp,
                StmtKind::Declaration(Declaration::Entry { .. }) => self.has_entry = true,
                StmtKind::Declaration(Declaration::Format(text)) => {
                    self.formats.extend(stmt.label.map(|label| (label.value, text.clone())))
                }
                _ => stmt.blocks().into_iter().for_each(|block| self.survey(block)),
            }
        }
    }
}

impl Rewriter<'_> {
    /// Call it before the unit's statements are walked.
    pub(crate) fn begin_parts(&mut self, scope: ScopeId, unit: &Unit) {
        let model = self.model;
        let is_executable = |scope: ScopeId| matches!(model[scope].kind, ScopeKind::Program | ScopeKind::Procedure);
        if self.keeps_procedures_whole || !is_executable(scope) {
            return;
        }
        let procedure = model[scope].procedure.and_then(|symbol| model[symbol].procedure());
        let is_pure = procedure.is_some_and(|it| it.attributes.contains(Attributes::PURE));
        let mut current = Procedure { is_pure, ..Procedure::default() };
        current.survey(&unit.body);
        match &mut self.parts {
            Some(parts) => parts.current = current,
            None => self.parts = Some(Parts { host: scope, made: Vec::new(), current }),
        }
    }

    /// Returns the call that runs `lines`, if they have moved. They must be complete in themselves.
    pub(crate) fn move_to_part(&mut self, scope: ScopeId, stmt: &Stmt, lines: &[String]) -> Option<Vec<String>> {
        let access = self.access_from_part(scope, stmt, lines)?;
        Some(vec![format!("call {}", self.parts.as_mut()?.add(stmt.head, false, access, lines))])
    }

    /// Makes a condition of `stmt` and its frame into a function reference, if they can move.
    pub(crate) fn move_condition_to_part(
        &mut self,
        scope: ScopeId,
        stmt: &Stmt,
        condition: &Expr,
        wrapping: &mut Wrapping,
    ) {
        let is_logical = |value: kilnfort_sema::Expr| value.rank == 0 && matches!(value.ty, Type::Logical(_));
        // A pure function could pass on none of its arguments to be changed.
        if wrapping.opening.is_empty() || self.pure || !is_logical(self.model.resolve(scope, condition)) {
            return;
        }
        let text = with_replacements(self.model, condition.span, wrapping.replacements.clone());
        let lines = [&wrapping.opening[..], &[format!("{HOLDS} = {text}")], &wrapping.closing].concat();
        if let Some((access, parts)) = self.access_from_part(scope, stmt, &lines).zip(self.parts.as_mut()) {
            let reference = parts.add(condition.span, true, access, &lines);
            *wrapping = Wrapping { replacements: vec![(condition.span, reference)], ..Wrapping::default() };
            self.count_staying_statement(condition.span);
        }
    }

    /// Counts a frame. The result is absent if it is to stay.
    fn access_from_part(&mut self, scope: ScopeId, stmt: &Stmt, lines: &[String]) -> Option<Access> {
        // The frames of an impure elemental procedure, or of `do concurrent`, suit neither kind of part.
        let parts = self.parts.as_mut().filter(|it| it.current.is_pure == self.pure && !lines.is_empty())?;
        parts.current.frames_seen += 1;
        if parts.current.frames_seen <= FRAMES_LEFT_IN_PLACE {
            return None;
        }
        Site { rewriter: self, parts: self.parts.as_ref()?, scope }.access(stmt, lines)
    }

    /// Moves a statement with its frame. Returns what is left of the two.
    pub(crate) fn move_action_to_part(
        &mut self,
        scope: ScopeId,
        stmt: &Stmt,
        wrapping: &Wrapping,
        fate: Fate,
    ) -> Option<(Wrapping, Fate)> {
        if wrapping.opening.is_empty() {
            return None;
        }
        let mut lines = wrapping.opening.clone();
        if fate == Fate::Kept {
            lines.extend(self.formats_to_copy(scope, stmt)?);
            let mut replacements = wrapping.replacements.clone();
            if let StmtKind::Call { chevrons: Some(chevrons), .. } = &stmt.kind {
                replacements.retain(|(span, _)| !contains(chevrons.span, *span));
                replacements.push((chevrons.span, String::new()));
                replacements.sort_by_key(|(span, _)| span.start);
            }
            lines.push(with_replacements(self.model, stmt.span, replacements));
        }
        lines.extend_from_slice(&wrapping.closing);
        let mut opening = self.move_to_part(scope, stmt, &lines)?;
        // Or gfortran would warn that the original format is unused.
        let labels = lines.iter().filter(|line| is_labelled(line) && !self.pure).filter_map(|it| it.split(' ').next());
        opening.extend(labels.map(|label| format!("if (.false.) print {label}")));
        Some((Wrapping { opening, ..Wrapping::default() }, if fate == Fate::Kept { Fate::Replaced } else { fate }))
    }

    /// The `format` that `stmt` refers to, if any. The result is absent if it may branch, or is a construct.
    fn formats_to_copy(&self, scope: ScopeId, stmt: &Stmt) -> Option<Vec<String>> {
        match &stmt.kind {
            StmtKind::Call { arguments, .. } => {
                let is_label = |argument: &Argument| matches!(argument.value.kind, ExprKind::AlternateReturn(_));
                (!arguments.iter().any(is_label)).then(Vec::new)
            }
            StmtKind::Io { keyword, controls, .. } => {
                let format_position = usize::from(keyword.text == "write" || controls.len() > 1);
                let may_be_label = |(position, control): &(usize, &Argument)| {
                    let takes_label = control.keyword.as_ref().map_or(*position == format_position, |keyword| {
                        matches!(keyword.text.as_str(), "fmt" | "err" | "end" | "eor")
                    });
                    takes_label && matches!(self.model.resolve(scope, &control.value).ty, Type::Integer(_))
                };
                let format = |(_, control): (usize, &Argument)| {
                    let label: u32 = self.model.text(control.value.span).parse().ok()?;
                    Some(format!("{label:<5} format {}", self.parts.as_ref()?.current.formats.get(&label)?))
                };
                controls.iter().enumerate().filter(may_be_label).map(format).collect()
            }
            StmtKind::Assignment { .. }
            | StmtKind::PointerAssignment { .. }
            | StmtKind::Allocate { .. }
            | StmtKind::Deallocate { .. } => Some(Vec::new()),
            _ => None,
        }
    }

    /// Call it after the unit's internal procedures are walked. `imports` is where its `use` statements may go.
    pub(crate) fn write_parts(&mut self, scope: ScopeId, unit: &Unit, imports: Span) {
        let Some(parts) = self.parts.take_if(|it| it.host == scope).filter(|it| !it.made.is_empty()) else { return };
        self.edits.declare(imports, unit.span, vec!["use kilnfort_host".into()]);
        let (end, place) = (unit.end.span, before_marker(&unit.end));
        let mut write = |owner, lines: Vec<String>| self.edits.insert_for(place, owner, lines);
        write(end, Vec::from_iter(unit.contains.is_none().then(|| "contains".into())));
        for (number, part) in parts.made.into_iter().enumerate() {
            let [opening, closing] = part.brackets(number);
            write(part.frames[0].0, opening);
            for (case, (owner, lines)) in (1..).zip(part.frames) {
                write(owner, [format!("case ({case})")].into_iter().chain(lines).collect());
            }
            write(end, closing);
        }
    }
}
