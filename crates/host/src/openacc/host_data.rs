//! `host_data`: within it, names stand for the device's copies.

use super::data::whole_of;
use crate::frame::Frame;
use crate::slots::{Operand, Slot};
use crate::{Outcome, Rewriter, storage};
use kilnfort_abi::openacc::action::IF_PRESENT;
use kilnfort_sema::{Directive, Expr, ExprKind, Role, ScopeId};
use kilnfort_syntax::ast::{Marker, Stmt};

/// The intrinsics that ask what an associate name or a plain pointer cannot tell.
const INQUIRIES: [&str; 3] = ["present", "allocated", "associated"];

pub(super) struct DeviceCopy {
    pointer: String,
    /// The inquiries that suit the variable, each with the logical that holds its answer.
    answers: Vec<(&'static str, String)>,
}

impl Rewriter<'_> {
    pub(super) fn host_data(
        &mut self,
        scope: ScopeId,
        stmt: &Stmt,
        directive: &Directive,
        body: &[Stmt],
        end: Option<&Marker>,
    ) {
        let model = self.model;
        let (wrapping, copies) = self.framed(scope, stmt.head, |frame| frame.point_at_device_copies(directive));
        let (mut opening, mut closing) = (wrapping.opening, wrapping.closing);

        for (whole, copy) in copies {
            if let ExprKind::Object(_) = whole.kind {
                opening.push(format!("associate ({} => {})", model.text(whole.span), copy.pointer));
                closing.insert(0, "end associate".into());
            }
            self.offloading.device_copies.insert(whole.span, copy);
        }
        self.count_staying_statement(stmt.head);
        self.surround(model.construct_scope(stmt.head).unwrap_or(scope), stmt.head, opening, body, end, closing);
    }
}

impl Frame<'_, '_> {
    /// Returns each whole variable or component with what stands for it.
    fn point_at_device_copies<'d>(&mut self, directive: &'d Directive) -> Outcome<Vec<(&'d Expr, DeviceCopy)>> {
        let is_active = self.begin(directive, 0, self.rewriter.offloading.directives_on_host)?;
        let wholes = directive.data.iter().map(|clause| whole_of(&clause.object));
        let mut copies = Vec::new();
        for whole in wholes.filter(|whole| !self.model.space(whole).device_can_access()) {
            self.guarded(&is_active, |frame| frame.map_if_declared(whole))?;
            let view = self.view_of_variable(whole)?;
            self.translate(&view, whole, if directive.if_present { IF_PRESENT } else { 0 });
            let is_contiguous = whole.rank > 0 && self.model.is_contiguous(whole);
            let name =
                self.temporary(whole, if is_contiguous { ", pointer, contiguous" } else { ", pointer" }, whole.rank)?;
            self.emit(format!("nullify ({name})"));
            let slot =
                Slot { text: &name, span: whole.span, ty: whole.ty, length: "*", attribute: "pointer", shape: "(..)" };
            self.call_on_slot("point_with_strides", &slot, &[Operand::Words(view.address)])?;
            copies.push((whole, DeviceCopy { pointer: name, answers: self.answer_inquiries(whole)? }));
        }
        self.call_runtime("end", "");
        Ok(copies)
    }

    fn answer_inquiries(&mut self, whole: &Expr) -> Outcome<Vec<(&'static str, String)>> {
        let (conditions, mut answers) = (self.existence_conditions(whole), Vec::new());
        for inquiry in INQUIRIES {
            let test = self.intrinsic(inquiry, &self.text(whole));
            let Some(last) = conditions.iter().position(|condition| *condition == test) else { continue };
            let answer = self.declare(|name| vec![format!("logical :: {name}")]);
            self.emit(format!("{answer} = .false."));
            self.guarded(&conditions[..last], |frame| {
                frame.emit(format!("{answer} = {test}"));
                Ok(())
            })?;
            answers.push((inquiry, answer));
        }
        Ok(answers)
    }

    /// Deals with an intrinsic if it asks whether what an enclosing `host_data` names exists, and says whether it does.
    pub(crate) fn inquire_of_device_copy(&mut self, reference: &Expr, name: &str, arguments: &[Option<Expr>]) -> bool {
        let [Some(asked), others @ ..] = arguments else { return false };
        if !INQUIRIES.contains(&name) {
            return false;
        }
        let named = match storage::whole_object(self.model, asked).map(|object| &object.role) {
            Some(Role::Associate(selector)) => Some(selector.span),
            _ => self.model.device_component(asked),
        };
        let Some(copy) = named.and_then(|named| self.rewriter.offloading.device_copies.get(&named)) else {
            return false;
        };
        let Some((_, answer)) = copy.answers.iter().find(|(inquiry, _)| *inquiry == name) else { return false };
        let has_target = others.iter().any(Option::is_some);
        let (span, text) = if has_target { (asked.span, &copy.pointer) } else { (reference.span, answer) };
        self.replace(span, text.clone());
        !has_target
    }

    /// Whether a designator is part of what an enclosing `host_data` names.
    pub(crate) fn is_device_copy(&self, designator: &Expr) -> bool {
        storage::prefixes(designator).any(|part| match storage::whole_object(self.model, part).map(|it| &it.role) {
            Some(Role::Associate(selector)) => {
                self.rewriter.offloading.device_copies.contains_key(&selector.span) || self.is_device_copy(selector)
            }
            _ => self.model.device_component(part).is_some(),
        })
    }

    /// Redirects the part of a designator that an enclosing `host_data` names, if that is a component.
    pub(crate) fn use_device_component(&mut self, designator: &Expr) {
        let copies = &self.rewriter.offloading.device_copies;
        let found = storage::prefixes(designator)
            .find_map(|part| Some((part.span, copies.get(&self.model.device_component(part)?)?.pointer.clone())));
        if let Some((span, pointer)) = found {
            self.replace(span, pointer);
        }
    }
}
