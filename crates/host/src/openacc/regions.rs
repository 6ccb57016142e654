//! Compute constructs: the planner's steps, inside a scope that holds their data.

use super::scopes::closing_lines;
use crate::edits::contains;
use crate::frame::{Frame, Word};
use crate::statements::Place;
use crate::{Outcome, Rewriter, spelling};
use kilnfort_abi::host::AUTOMATIC;
use kilnfort_abi::openacc::{action, scope_flags};
use kilnfort_lower::{Argument, Launch, Passing, Region, Step};
use kilnfort_sema::{Directive, Expr, ScopeId, StmtParts};
use kilnfort_syntax::ast::{self, ConcurrentHeader, Stmt, StmtKind};
use kilnfort_syntax::{Diagnostic, Span};

impl Rewriter<'_> {
    pub(super) fn compute_construct(&mut self, scope: ScopeId, stmt: &Stmt, directive: &Directive, place: Place) {
        let region = self.plan(scope, stmt);
        if let Some(region) = self.report(region) {
            self.run_region(scope, stmt, place, directive, region, self.offloading.directives_on_host);
        }
    }

    pub(super) fn concurrent_loop(&mut self, scope: ScopeId, stmt: &Stmt, header: &ConcurrentHeader, place: Place) {
        let planned = self.model.concurrent_locality(scope, header).and_then(|it| Ok((it, self.plan(scope, stmt)?)));
        match planned {
            Ok((directive, region)) => {
                self.run_region(scope, stmt, place, &directive, region, self.offloading.concurrent_on_host)
            }
            Err(error) => {
                let cure = error.cure.as_ref().map_or(String::new(), |cure| format!("{cure}; or "));
                let cure = format!("{cure}write a plain 'do' loop, which stays on the host");
                self.diagnostics.push(Diagnostic { cure: Some(cure), ..error });
            }
        }
    }

    fn plan(&mut self, scope: ScopeId, stmt: &Stmt) -> Outcome<Region> {
        let model = self.model;
        let unit = model[model.enclosing_unit(scope)].unit.as_deref();
        let mut enclosing = Vec::new();
        find_directives(unit.map_or(&[], |unit| &unit.body), &self.offloading.enclosing, stmt.span, &mut enclosing);
        self.lowering.region(scope, stmt, &enclosing)
    }

    fn run_region(
        &mut self,
        scope: ScopeId,
        stmt: &Stmt,
        place: Place,
        directive: &Directive,
        region: Region,
        on_host: bool,
    ) {
        let Region { implicit, restored, steps, remarks } = region;
        self.offloading.remarks.extend(remarks);
        let (wrapping, ()) = self.framed(scope, stmt.head, |frame| {
            let is_active = frame.begin(directive, scope_flags::COMPUTE, on_host)?;
            frame.guarded(&is_active, |frame| frame.data_clauses(directive, &implicit))?;
            for variable in &restored {
                let saved = frame.convert(variable, variable)?;
                frame.defer(format!("{} = {saved}", frame.text(variable)));
            }
            Ok(())
        });
        let mut lines = wrapping.opening;
        self.steps(scope, &steps, &mut lines);
        lines.extend(closing_lines(1));
        lines.extend(wrapping.closing);
        self.replace_with(scope, stmt, place, lines);
    }

    /// Each step has a frame of its own, since it may run many times or never.
    fn steps(&mut self, scope: ScopeId, steps: &[Step], lines: &mut Vec<String>) {
        for step in steps {
            match step {
                Step::Launch(launch) => lines.extend(self.lines(scope, launch.span, |frame| frame.launch_step(launch))),
                Step::Assign { target, value } => {
                    self.with_values(scope, &[target, value], lines, |_, texts, lines| lines.push(texts.join(" = ")));
                }
                Step::Do { variable, start, end, step, body } => {
                    let values: Vec<&Expr> = [variable, start, end].into_iter().chain(step.as_deref()).collect();
                    self.with_values(scope, &values, lines, |rewriter, texts, lines| {
                        lines.push(format!("do {} = {}", texts[0], texts[1..].join(", ")));
                        rewriter.steps(scope, body, lines);
                        lines.push("end do".into());
                    });
                }
                Step::While { condition, body } => {
                    lines.push("do".into());
                    self.with_values(scope, &[condition], lines, |_, texts, lines| {
                        lines.push(format!("if (.not. ({})) exit", texts[0]));
                    });
                    self.steps(scope, body, lines);
                    lines.push("end do".into());
                }
                Step::If(branches) => self.branching_steps(scope, branches, lines),
            }
        }
    }

    fn branching_steps(&mut self, scope: ScopeId, branches: &[(Option<Expr>, Vec<Step>)], lines: &mut Vec<String>) {
        match branches {
            [] => {}
            [(None, body), ..] => self.steps(scope, body, lines),
            [(Some(condition), body), others @ ..] => {
                self.with_values(scope, &[condition], lines, |rewriter, texts, lines| {
                    lines.push(format!("if ({}) then", texts[0]));
                    rewriter.steps(scope, body, lines);
                    lines.push("else".into());
                    rewriter.branching_steps(scope, others, lines);
                    lines.push("end if".into());
                })
            }
        }
    }

    /// Lets `write` add lines that use the texts of these host values.
    fn with_values(
        &mut self,
        scope: ScopeId,
        values: &[&Expr],
        lines: &mut Vec<String>,
        write: impl FnOnce(&mut Self, &[String], &mut Vec<String>),
    ) {
        let (wrapping, texts) = self.framed(scope, values[0].span, |frame| {
            values.iter().map(|value| frame.head_value(value).map(|()| frame.text(value))).collect::<Outcome<Vec<_>>>()
        });
        // A frame that failed has reported why.
        if texts.len() == values.len() {
            lines.extend(wrapping.opening);
            write(self, &texts, lines);
            lines.extend(wrapping.closing);
        }
    }
}

/// The directives of the constructs with these `heads` that hold `inner`, outermost first.
fn find_directives<'s>(body: &'s [Stmt], heads: &[Span], inner: Span, found: &mut Vec<&'s ast::Directive>) {
    let Some(holder) = body.iter().find(|stmt| !heads.is_empty() && contains(stmt.span, inner)) else { return };
    if let StmtKind::Construct { directive, .. } = &holder.kind
        && heads.contains(&holder.head)
    {
        found.push(directive);
    }
    holder.blocks().into_iter().for_each(|block| find_directives(block, heads, inner, found));
}

impl Frame<'_, '_> {
    fn launch_step(&mut self, launch: &Launch) -> Outcome {
        let launcher = &launch.launcher;
        let words = self.words(launcher.words);
        for (index, argument) in launcher.arguments.iter().enumerate() {
            let word = words.plus(argument.word);
            match argument.passing {
                Passing::View | Passing::Address => {
                    let flags = if launch.sectioned.contains(&index) { action::IF_PRESENT } else { 0 };
                    self.pack_place(argument, word, launch.mapped.contains(&index).then_some(flags))?
                }
                _ => self.pack_argument(argument, word)?,
            }
        }
        for (word, value) in &launch.fixed_words {
            self.emit(format!("{} = {}", words.plus(*word), spelling::integer(*value)));
        }
        let mut configuration = crate::launches::automatic_configuration();
        let shapes = [launch.grid, launch.block].map(|shape| shape.unwrap_or([AUTOMATIC; 3]));
        for (word, size) in configuration.iter_mut().zip(shapes.concat()) {
            *word = spelling::integer(size);
        }
        self.push_launch(configuration);
        self.call_launcher(launcher, &words);
        self.unpack_results(launcher, &words)
    }

    /// Data with no flags for a `translation` has a device address already, or is there only for its bounds.
    fn pack_place(&mut self, argument: &Argument, word: Word, translation: Option<i64>) -> Outcome {
        let view = self.view_of_variable(&argument.value)?;
        if let Some(flags) = translation {
            self.map_if_declared(&argument.value)?;
            self.translate(&view, &argument.value, flags);
        }
        if self.rewriter.offloading.describes_arrays {
            self.translate(&view, &argument.value, action::DESCRIBE);
        }
        if argument.passing == Passing::View {
            self.copy_view(&view, word);
        } else {
            self.emit(format!("{word} = {}", view.address));
        }
        Ok(())
    }
}
