//! Program units, subprograms and BLOCK constructs.

use crate::constructs::before_marker;
use crate::edits::{end_of, start_of};
use crate::{Rewriter, storage};
use kilnfort_sema::{Attributes, Role, ScopeId, Side};
use kilnfort_syntax::Span;
use kilnfort_syntax::ast::{PrefixKind, Stmt, Unit, UnitKind};

/// The empty span before a statement and its label.
pub fn before_statement(stmt: &Stmt) -> Span {
    start_of(stmt.label.map_or(stmt.span, |label| label.span))
}

impl Rewriter<'_> {
    pub(crate) fn unit(&mut self, unit: &Unit) {
        let model = self.model;
        let scope = model.unit_scope(unit);
        let procedure = model[scope].procedure.and_then(|symbol| Some((symbol, model[symbol].procedure()?)));
        let side = procedure.map_or(Side::Host, |(_, procedure)| procedure.side);
        let imports = unit.head.map_or(start_of(unit.span), end_of);
        if let (UnitKind::Subroutine(signature) | UnitKind::Function(signature), Some(head)) = (&unit.kind, unit.head) {
            let is_cuda = |kind: &PrefixKind| {
                matches!(kind, PrefixKind::Attributes(_) | PrefixKind::LaunchBounds(_) | PrefixKind::ClusterDims(_))
            };
            signature
                .prefixes
                .iter()
                .filter(|prefix| is_cuda(&prefix.kind))
                .for_each(|prefix| self.edits.remove(prefix.span, head));
        }

        let is_pure =
            procedure.is_some_and(|(_, it)| it.attributes.intersects(Attributes::PURE | Attributes::ELEMENTAL));
        let was_pure = std::mem::replace(&mut self.pure, is_pure);
        if side != Side::Host {
            self.import_device_names(scope, unit, imports);
        }
        let blocks_before = self.blocks_made;
        let mut subprograms = &unit.subprograms[..];
        match procedure {
            Some((symbol, _)) if storage::is_device_only(side) => {
                self.stub(symbol, scope, unit, imports);
                subprograms = &[];
            }
            _ => {
                if let Some((symbol, _)) =
                    procedure.filter(|(_, it)| side == Side::HostAndDevice || it.routine.is_some())
                {
                    self.check_device_procedure(symbol, scope);
                }
                let end = before_marker(unit.contains.as_ref().unwrap_or(&unit.end));
                self.begin_parts(scope, unit);
                self.scoping_unit(scope, &unit.body, imports, end);
                let closing = self.leave_declared_data(scope, unit.end.span);
                if self.blocks_made > blocks_before {
                    self.move_final_label(unit, end);
                    self.declare_implicit_variables(scope, &unit.body);
                }
                self.edits.insert_for(end, unit.end.span, closing);
            }
        }
        if self.blocks_made > blocks_before {
            // Once for all the frames, since gfortran reads a module anew, and keeps it, for each `use`.
            self.edits.declare(imports, unit.span, vec!["use kilnfort_host".into()]);
        }
        subprograms.iter().for_each(|subprogram| self.unit(subprogram));
        self.write_parts(scope, unit, imports);
        if self.blocks_made > blocks_before && !storage::is_device_only(side) {
            let end = before_marker(unit.contains.as_ref().unwrap_or(&unit.end));
            self.declare_functions(scope, &unit.body, end);
        }
        self.announce_declared_data(scope, unit);
        self.pure = was_pure;
    }

    /// The declarations and statements of a unit or a BLOCK. `imports` and `end` are the places before and after.
    pub(crate) fn scoping_unit(&mut self, scope: ScopeId, body: &[Stmt], imports: Span, end: Span) {
        let (specification, execution) = body.split_at(self.model[scope].first_executable);
        self.check_objects(scope);
        for stmt in specification {
            self.specification(scope, stmt, imports, &|_| true);
        }
        self.place_locals(scope, execution, end);
        self.enter_declared_data(scope, body);
        self.statements(scope, execution);
    }

    /// A branch to the unit's `end` must also run what is added at `end`, the place after its last statement.
    fn move_final_label(&mut self, unit: &Unit, end: Span) {
        if let Some(label) = unit.end.label {
            self.edits.replace(label.span, " ");
            self.edits.insert_for(end, unit.end.span, vec![format!("{:<5} continue", label.value)]);
        }
    }

    /// gfortran makes an undeclared variable local to the BLOCK that first names it, so none may stay undeclared.
    fn declare_implicit_variables(&mut self, scope: ScopeId, body: &[Stmt]) {
        let model = self.model;
        let Some(first) = body.get(model[scope].first_executable) else { return };
        let place = before_statement(first);
        let (_, lines) = self.framed(scope, first.head, |frame| {
            let mut lines = Vec::new();
            for &symbol in &model[scope].symbols {
                let is_undeclared = model[symbol].object().is_some_and(|object| {
                    object.has(Attributes::IMPLICITLY_TYPED) && matches!(object.role, Role::Variable)
                });
                let Some(span) = model[symbol].span.filter(|span| is_undeclared && span.start >= place.start) else {
                    continue;
                };
                let variable = storage::object_expr(model, symbol, span);
                let length = model.constant_length(&variable).unwrap_or(1).to_string();
                lines.push(format!("{} :: {}", frame.spell_type(variable.ty, &length, span)?, model[symbol].name));
            }
            Ok(lines)
        });
        self.edits.declare(place, first.head, lines);
    }
}
