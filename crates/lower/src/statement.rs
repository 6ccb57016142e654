//! Executable statements and constructs.

use crate::declare::Binding;
use crate::descriptor::split_bounds;
use crate::designator::is_designator;
use crate::overlap;
use crate::prelude::*;
use ast::StmtKind as Syntax;
use ir::CompareOp;
use sema::ScopeId;

impl Lowering<'_> {
    pub(crate) fn statement(&mut self, scope: ScopeId, stmt: &ast::Stmt) -> Result<()> {
        if let Syntax::Declaration(declaration) = &stmt.kind
            && !matches!(declaration, ast::Declaration::Entry { .. })
        {
            return Ok(());
        }
        self.locate(stmt.head);
        let start = self.frame.block.len();
        self.action(scope, stmt)?;
        self.close_temporaries(start);
        Ok(())
    }

    fn action(&mut self, scope: ScopeId, stmt: &ast::Stmt) -> Result<()> {
        let model = self.model;
        let resolve = |expr| model.resolve(scope, expr);
        let inner = model.construct_scope(stmt.head).unwrap_or(scope);
        let unsupported = |what: &str, cure: &str| {
            refuse(codes::UNSUPPORTED, stmt.head, format!("{what} is not supported in device code"), cure)
        };
        match &stmt.kind {
            Syntax::Assignment { target, value } => self.assignment_statement(scope, target, value, None),
            Syntax::PointerAssignment { pointer, target } => {
                self.pointer_assignment(&resolve(pointer), &resolve(target))
            }
            Syntax::Call { chevrons: Some(_), .. } | Syntax::KernelLoop { .. } => {
                unsupported("launching a kernel", "launch it from host code")
            }
            Syntax::Call { callee, arguments, .. } => {
                let call = model.resolve_call(scope, callee, arguments);
                match &call.kind {
                    ExprKind::Call(call) => self.subroutine_call(call, None),
                    ExprKind::Intrinsic { .. } => self.intrinsic_subroutine(&call),
                    _ => self.not_a_value(&call),
                }
            }
            Syntax::Allocate { objects, options, .. } => self.allocate(scope, objects, options),
            Syntax::Deallocate { objects, options } => self.deallocate(scope, objects, options),
            Syntax::Nullify(pointers) => pointers.iter().try_for_each(|pointer| {
                let descriptor = self.changed_descriptor(split_bounds(&resolve(pointer)).0, Attributes::POINTER)?;
                self.write(descriptor, Ir::null());
                Ok(())
            }),
            Syntax::IfStatement { condition, action } => {
                let condition = resolve(condition);
                if self.running_extreme(scope, &condition, std::slice::from_ref(action))? {
                    return Ok(());
                }
                let condition = self.condition(&condition)?;
                self.when(condition, |this| this.statement(scope, action))
            }
            Syntax::If(construct) => self.construct(&construct.name, |this| {
                this.if_chain(scope, &construct.branches, construct.end.and_then(|end| end.label))
            }),
            Syntax::Where(construct) => self.where_construct(scope, construct, None),
            Syntax::Do(_) | Syntax::Forall { .. } if self.is_in_region() => self.planned_loop(scope, stmt),
            Syntax::Do(construct) => self.do_construct(inner, construct),
            Syntax::Forall { header, body, .. } => self.forall(inner, header, body),
            Syntax::Select(select) if select.kind == ast::SelectKind::Case => {
                self.construct(&select.name, |this| this.select_case(scope, select))
            }
            Syntax::Select(_) => unsupported("`select type` or `select rank`", "make the choice in host code"),
            Syntax::Block { name, body, end } => self.construct(name, |this| {
                let owned = this.frame.owned.len();
                this.declare_locals(inner)?;
                this.statements(inner, &body[model[inner].first_executable..], end.label)?;
                this.release_owned(owned);
                this.frame.owned.truncate(owned);
                Ok(())
            }),
            Syntax::Associate { name, body, end, .. } => self.construct(name, |this| {
                model[inner].symbols.iter().try_for_each(|symbol| this.associate(*symbol))?;
                this.statements(inner, body, end.label)
            }),
            Syntax::Continue => Ok(()),
            Syntax::Cycle(name) => self.leave_construct(name, true),
            Syntax::Exit(name) => self.leave_construct(name, false),
            Syntax::Goto(label) => self.go_to(label),
            Syntax::ComputedGoto { labels, selector } => {
                let selector = self.wide_index(&resolve(selector))?;
                let selector = self.hold(selector);
                labels.iter().zip(1..).try_for_each(|(label, number)| {
                    self.when(selector.clone().equals(Ir::i64(number)), |this| this.go_to(label))
                })
            }
            Syntax::ArithmeticIf { value, labels: [negative, zero, positive] } => {
                let value = self.scalar(&resolve(value))?;
                let value = self.share(self.number(value)?);
                let origin = Ir::zero(self.type_of(&value));
                self.when(value.clone().less(&origin), |this| this.go_to(negative))?;
                self.when(value.equals(origin), |this| this.go_to(zero))?;
                self.go_to(positive)
            }
            Syntax::Return(None) => self.leave_procedure(),
            Syntax::Return(Some(_)) => unsupported("an alternate return", "return a status in an argument"),
            Syntax::Stop { error, code, .. } => self.stop(*error, code.as_ref().map(resolve).as_ref()),
            Syntax::Io { keyword, controls, items } if matches!(keyword.text.as_str(), "print" | "write") => {
                self.output(scope, controls, items, keyword.text == "print")
            }
            Syntax::Io { keyword, .. } | Syntax::Other { keyword, .. } => {
                unsupported(&format!("`{}`", keyword.text), "do it in host code")
            }
            Syntax::Pause(_) => unsupported("`pause`", "do it in host code"),
            Syntax::ImageConstruct { .. } => unsupported("image control", "do it in host code"),
            Syntax::Declaration(_) => unsupported("`entry`", "write a procedure for each entry"),
            Syntax::Directive(directive) => self.directive(scope, directive),
            Syntax::Construct { directive, body, .. } => self.inner_construct(scope, directive, body),
            Syntax::Invalid => self.invalid("this statement could not be read"),
        }
    }

    fn directive(&mut self, scope: ScopeId, directive: &ast::Directive) -> Result<()> {
        let Some(first) = directive.clauses.first() else { return Ok(()) };
        match (directive.sentinel, first.name.text.as_str()) {
            (ast::Sentinel::Compiler, "unroll") => {
                let count =
                    first.arguments.first().map(|count| self.constant_integer(&self.model.resolve(scope, count)));
                self.frame.unroll = Some(count.map_or(Ok(0), |count| count.map(|count| count.clamp(1, 1024) as u32))?);
            }
            (ast::Sentinel::Compiler, "nounroll") => self.frame.unroll = Some(1),
            // Hints, which one thread meets by running the code as it is written.
            (ast::Sentinel::Compiler, _) | (_, "routine" | "declare" | "cache" | "simd" | "loop" | "end") => {}
            _ => {
                let message = "this directive cannot stand in device code";
                return refuse(codes::MISPLACED, self.frame.span, message, "move it out to the host code");
            }
        }
        Ok(())
    }

    fn if_chain(&mut self, scope: ScopeId, branches: &[ast::Branch], end: Option<ast::Label>) -> Result<()> {
        let Some((first, rest)) = branches.split_first() else { return Ok(()) };
        let Some(condition) = &first.condition else { return self.statements(scope, &first.body, end) };
        self.locate(first.head.span);
        let condition = self.model.resolve(scope, condition);
        if rest.is_empty() && self.running_extreme(scope, &condition, &first.body)? {
            return Ok(());
        }
        let condition = self.condition(&condition)?;
        self.branch(condition, |this| this.statements(scope, &first.body, end), |this| this.if_chain(scope, rest, end))
    }

    /// Lowers `if (x > m) m = x` in a kernel loop as one assignment, which can be recognised as a reduction.
    fn running_extreme(&mut self, scope: ScopeId, condition: &Expr, body: &[ast::Stmt]) -> Result<bool> {
        use ast::Operator::{Greater, GreaterEqual, Less, LessEqual};
        let (
            Some(_),
            ExprKind::Binary { operator: operator @ (Greater | GreaterEqual | Less | LessEqual), left, right },
            [ast::Stmt { kind: Syntax::Assignment { target, value }, label: None, .. }],
        ) = (&self.frame.region, &condition.kind, body)
        else {
            return Ok(false);
        };
        let (target, value) = (self.model.resolve(scope, target), self.model.resolve(scope, value));
        let model = self.model;
        let is_order =
            |first, second| overlap::same_for_now(model, left, first) && overlap::same_for_now(model, right, second);
        if condition.rank > 0 || !(is_order(&target, &value) || is_order(&value, &target)) {
            return Ok(false);
        }
        let place = self.variable_place(&target)?;
        let &[var] = place.registers() else { return Ok(false) };
        let (old, new) = (Value::Number(var.into()), self.scalar(&value)?);
        let (left, right) = if is_order(&target, &value) { (old, new.clone()) } else { (new.clone(), old) };
        let taken = self.operate(operator, left, right)?;
        self.set(var, Ir::select(self.number(taken)?, self.number(new)?, var));
        Ok(true)
    }

    fn select_case(&mut self, scope: ScopeId, select: &ast::Select) -> Result<()> {
        let selector = self.model.resolve(scope, &select.selector);
        let value = self.scalar(&selector)?;
        self.check_cases(scope, select, &selector)?;
        let value = self.share_value(value);
        let mut cases: Vec<&ast::Case> = select.cases.iter().collect();
        cases.sort_by_key(|case| matches!(case.guard, ast::Guard::Default));
        self.case_chain(scope, (&value, selector.ty), &cases, select.end.label)
    }

    fn case_chain(
        &mut self,
        scope: ScopeId,
        selector: (&Value, Type),
        cases: &[&ast::Case],
        end: Option<ast::Label>,
    ) -> Result<()> {
        let Some((case, rest)) = cases.split_first() else { return Ok(()) };
        let ast::Guard::Values(values) = &case.guard else { return self.statements(scope, &case.body, end) };
        self.locate(case.head.span);
        let mut test = |op, bound: Option<&ast::Expr>| {
            let Some(bound) = bound else { return Ok(Ir::bool(true)) };
            let bound = self.scalar(&self.model.resolve(scope, bound))?;
            let bound = self.convert(bound, selector.1)?;
            self.compare(op, selector.0.clone(), bound)
        };
        let mut matches = Ir::bool(false);
        for value in values {
            matches = matches
                | match &value.kind {
                    ast::ExprKind::Range { start, end, .. } => {
                        test(CompareOp::Ge, start.as_deref())? & test(CompareOp::Le, end.as_deref())?
                    }
                    _ => test(CompareOp::Eq, Some(value))?,
                };
        }
        self.branch(
            matches,
            |this| this.statements(scope, &case.body, end),
            |this| this.case_chain(scope, selector, rest, end),
        )
    }

    fn associate(&mut self, symbol: SymbolId) -> Result<()> {
        let Some(Object { role: Role::Associate(selector), .. }) = self.model[symbol].object() else { return Ok(()) };
        let place = if selector.rank == 0 && !is_designator(selector) && crate::value::is_number(selector.ty) {
            let (place, value) = (self.registers(&self.model[symbol].name, selector.ty)?, self.scalar(selector)?);
            self.store(&place, value)?;
            place.protected(Protection::NotVariable)
        } else {
            self.place(selector)?
        };
        let place = self.hold_place(place);
        self.frame.bindings.insert(symbol, Binding::Place(place));
        Ok(())
    }
}
