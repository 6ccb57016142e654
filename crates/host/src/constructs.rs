//! Constructs. The frame for a head goes around the whole construct; a condition that is tested later or
//! again gets its own, inside.

use crate::edits::{end_of, start_of};
use crate::frame::Frame;
use crate::parts::Parts;
use crate::statements::{Lead, Place};
use crate::{Outcome, Rewriter, storage};
use kilnfort_sema::{ScopeId, StmtParts, SymbolId};
use kilnfort_syntax::Span;
use kilnfort_syntax::ast::{Branches, Do, LoopControl, Marker, SelectKind, Stmt, StmtKind};
use std::collections::HashMap;

/// The empty span before a statement and its label.
pub fn before_marker(marker: &Marker) -> Span {
    start_of(marker.label.map_or(marker.span, |label| label.span))
}

fn has_directive(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Directive(_) | StmtKind::KernelLoop { .. })
        || stmt.blocks().into_iter().flatten().any(has_directive)
}

impl Rewriter<'_> {
    pub(crate) fn construct(&mut self, scope: ScopeId, stmt: &Stmt, place: Place) {
        let (model, edits_before) = (self.model, self.edits.count());
        let (mut wrapping, bound) = self.framed(scope, stmt.head, |frame| frame.construct_head(stmt, place));
        if let StmtKind::If(_) | StmtKind::IfStatement { .. } = stmt.kind
            && let Some(condition) = stmt.expressions().first()
        {
            self.move_condition_to_part(scope, stmt, condition, &mut wrapping);
        }
        let closing = self.open(stmt.head, place, wrapping);
        let outer_bindings = bound.map(|bound| std::mem::replace(&mut self.bound_statics, bound));

        let inner = model.construct_scope(stmt.head).unwrap_or(scope);
        match &stmt.kind {
            StmtKind::IfStatement { action, .. } => {
                self.statement(scope, action, Place { lead: Lead::Condition, ..Place::of(action) })
            }
            StmtKind::If(branches) => self.branches(scope, stmt, branches),
            StmtKind::Do(repeated) => self.do_loop(inner, stmt, repeated, place, edits_before),
            StmtKind::Block { body, end, .. } => {
                let blocks_before = self.blocks_made;
                self.scoping_unit(inner, body, end_of(stmt.head), before_marker(end));
                if self.blocks_made > blocks_before {
                    self.declare_functions(inner, body, before_marker(end));
                }
                self.leave_declaring_block(inner, body, end);
            }
            _ => model.scoped_blocks(scope, stmt).into_iter().for_each(|(inner, body)| self.statements(inner, body)),
        }

        if let Some(outer) = outer_bindings {
            self.bound_statics = outer;
        }
        self.edits.insert_for(end_of(place.span), stmt.head, closing);
    }

    /// An `else if` that needs a frame becomes an `else` that holds another `if`.
    fn branches(&mut self, scope: ScopeId, stmt: &Stmt, construct: &Branches) {
        let mut closing = Vec::new();
        for (index, branch) in construct.branches.iter().enumerate() {
            let head = branch.head.span;
            let written = branch.condition.as_ref().filter(|_| index > 0);
            let condition = written.map(|it| self.model.resolve(scope, it));
            let (mut wrapping, text) = self.framed(scope, head, |frame| {
                condition.as_ref().map(|it| frame.head_value(it).map(|()| frame.text(it))).transpose()
            });
            written.iter().for_each(|written| self.move_condition_to_part(scope, stmt, written, &mut wrapping));
            if let Some(text) = text.filter(|_| !wrapping.opening.is_empty()) {
                self.count_staying_statement(head);
                self.edits.replace(head, "else");
                self.edits.insert_for(
                    end_of(head),
                    head,
                    wrapping.opening.into_iter().chain([format!("if ({text}) then")]).collect(),
                );
                closing.splice(0..0, ["end if".to_string()].into_iter().chain(wrapping.closing));
            } else {
                wrapping.replacements.into_iter().for_each(|(span, text)| self.edits.replace(span, text));
                let last = self.tree.token_spans(head).pop().filter(|_| !closing.is_empty());
                let is_name = |token: &Span| {
                    construct.name.as_ref().is_some_and(|it| self.model.text(*token).eq_ignore_ascii_case(&it.text))
                };
                if let Some(name) = last.filter(is_name) {
                    self.edits.remove(name, head);
                }
            }
            self.statements(scope, &branch.body);
        }
        if let Some(end) = &construct.end {
            self.edits.insert_for(before_marker(end), end.span, closing);
        }
    }

    fn do_loop(&mut self, scope: ScopeId, stmt: &Stmt, repeated: &Do, place: Place, edits_before: usize) {
        let name = repeated.name.as_ref().map(|name| name.text.as_str());
        let mut has_new_head = false;
        if let LoopControl::While(written) = &repeated.control {
            let condition = self.model.resolve(scope, written);
            let (mut wrapping, text) =
                self.framed(scope, stmt.head, |frame| frame.head_value(&condition).map(|()| frame.text(&condition)));
            self.move_condition_to_part(scope, stmt, written, &mut wrapping);
            has_new_head = !wrapping.opening.is_empty();
            if has_new_head {
                self.count_staying_statement(stmt.head);
                let label =
                    repeated.terminator.filter(|_| repeated.end.is_some()).map(|label| format!(" {}", label.value));
                let name = name.map(|name| format!("{name}: "));
                self.edits.replace(stmt.head, format!("{}do{}", name.unwrap_or_default(), label.unwrap_or_default()));
                let test =
                    wrapping.opening.into_iter().chain([format!("if (.not. ({text})) exit")]).chain(wrapping.closing);
                self.edits.insert_for(end_of(stmt.head), stmt.head, test.collect());
            } else {
                wrapping.replacements.into_iter().for_each(|(span, text)| self.edits.replace(span, text));
            }
        }

        let was_pure = self.pure;
        self.pure |= matches!(repeated.control, LoopControl::Concurrent(_));
        let variable = if let LoopControl::Counted(range) = &repeated.control { &range.variable.text } else { "" };
        self.parts.iter_mut().for_each(|parts| parts.enter_loop(variable));
        match &repeated.body[..] {
            [only] => self.statement(scope, only, Place { is_governed: place.is_governed, ..Place::of(only) }),
            body => self.statements(scope, body),
        }
        self.parts.iter_mut().for_each(Parts::leave_loop);
        self.pure = was_pure;

        // A frame cannot hold the statement that ends a loop, so a loop that has changed gets an `end do`.
        if let Some(label) = repeated.terminator.filter(|_| repeated.end.is_none() && self.edits.count() > edits_before)
        {
            if !has_new_head {
                self.edits.replace(label.span, " ");
            }
            self.edits.insert_for(end_of(stmt.span), stmt.head, vec![format!("end do {}", name.unwrap_or_default())]);
        }
    }
}

impl Frame<'_, '_> {
    /// Returns the pointers to static data that the construct's body may use, if it has made any.
    fn construct_head(&mut self, stmt: &Stmt, place: Place) -> Outcome<Option<HashMap<SymbolId, String>>> {
        let model = self.model;
        let scope = match &stmt.kind {
            StmtKind::Do(_) => model.construct_scope(stmt.head).unwrap_or(self.scope),
            _ => self.scope,
        };
        let mut heads = stmt.expressions();
        let mut are_selectors = false;
        match &stmt.kind {
            StmtKind::If(_) => heads.truncate(1),
            StmtKind::Do(Do { control: LoopControl::While(_), .. }) => heads.clear(),
            StmtKind::Do(Do { control: LoopControl::Concurrent(_), .. }) => self.varying.extend(&model[scope].symbols),
            StmtKind::Do(Do { control: LoopControl::Counted(range), .. }) => {
                let variable = model.lookup(scope, &range.variable.text);
                variable
                    .into_iter()
                    .try_for_each(|variable| self.check_loop_variable(variable, range.variable.span))?;
            }
            StmtKind::Select(select) => are_selectors = select.kind != SelectKind::Case,
            StmtKind::Associate { .. } => are_selectors = true,
            _ => {}
        }
        for head in heads {
            let head = model.resolve(scope, head);
            if are_selectors { self.address(&head)? } else { self.head_value(&head)? }
        }
        let can_hoist = matches!(stmt.kind, StmtKind::Do(_)) && !place.is_governed && self.rewriter.has_managed_statics;
        if can_hoist && !has_directive(stmt) { self.bind_managed_statics(stmt).map(Some) } else { Ok(None) }
    }

    /// Finds static managed data once for a loop, rather than once for each statement in it.
    fn bind_managed_statics(&mut self, stmt: &Stmt) -> Outcome<HashMap<SymbolId, String>> {
        let model = self.model;
        for token in self.rewriter.tree.token_spans(stmt.span) {
            let symbol = model.lookup(self.scope, &model.text(token).to_ascii_lowercase());
            if let Some(symbol) = symbol.filter(|symbol| storage::is_managed_static(model, *symbol)) {
                self.bind_static(symbol, token)?;
            }
        }
        Ok(self
            .memory
            .statics
            .clone()
            .into_iter()
            .filter(|(symbol, _)| storage::is_managed_static(model, *symbol))
            .collect())
    }
}
