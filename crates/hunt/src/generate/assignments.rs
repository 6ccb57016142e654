//! Statements that store: assignments of all kinds, reductions and atomic updates.

use super::prelude::*;
use Type::*;

impl Generator {
    /// Something to assign to. A loop's own arrays come first, since only they leave it parallel.
    pub fn target<'s>(&self, scope: &'s Scope, suits: impl Fn(&Variable) -> bool) -> Option<&'s Variable> {
        self.weighted(&scope.variables, |it| match it.form {
            _ if !it.is_writable() || !suits(it) => 0,
            _ if it.dims.iter().any(|dim| dim.pin.is_some() || dim.habit.is_some()) => 30,
            Form::Temporary | Form::Alias => 8,
            _ if it.is_array() => 3,
            _ => 6,
        })
    }

    fn whole_or_member(&self, variable: &Variable) -> Variable {
        if self.chance(25) { variable.clone() } else { self.member(variable) }
    }

    pub fn assignment(&self, scope: &Scope) -> Option<String> {
        let target = self.whole_or_member(self.target(scope, |_| true)?);
        let (place, value) = (self.element(scope, &target), self.value_for(scope, &[], target.ty, target.store));
        Some(self.store(&target, &place, value, 35))
    }

    /// With that chance the old value takes part, so that a fault in an earlier store is not wiped out.
    pub fn store(&self, target: &Variable, place: &str, value: Value, percent: i64) -> String {
        if !target.ty.is_number() || !self.chance(percent) {
            return format!(
                "{place} = {}",
                if target.ty.is_number() { self.tamed(value, target.store) } else { value }
            );
        }
        let mixed = self.sum(value, self.pick(&["+", "-"]), Value::scalar(place, target.ty, target.bound));
        format!("{place} = {}", self.tamed(mixed, target.store))
    }

    /// Stores something that certainly depends on the variable.
    pub fn use_of(&self, scope: &Scope, variable: &Variable) -> Option<String> {
        let variable = self.member(variable);
        let mut value = Value::scalar(self.element(scope, &variable), variable.ty, variable.bound);
        if variable.ty == Logical {
            value = Value::call("merge", &[&Int.literal(3), &Int.literal(-2), &value], Int, 3);
        }
        let value = if self.chance(50) { self.sum(value, "+", self.number(scope, &[], 0)) } else { value };
        let target = self.member(self.target(scope, |it| it.ty != Logical && it.storage != variable.storage)?);
        Some(self.store(&target, &self.element(scope, &target), value, if self.is_textbook { 45 } else { 65 }))
    }

    pub fn array_assignment(&self, scope: &Scope) -> Option<String> {
        let target = self.target(scope, Variable::has_sections)?;
        let (section, value) = self.sides_of_shape(scope, target, &self.shape_within(scope, target)?)?;
        let plain = format!("{section} = {value}");
        if !scope.variables.iter().any(|it| is_second_name(it, target)) {
            return Some(plain);
        }
        Some(either(plain, format!("associate (finished => ({value}))\n{section} = finished\nend associate")))
    }

    fn sides_of_shape(&self, scope: &Scope, target: &Variable, shape: &[Limit]) -> Option<(String, Value)> {
        let target = self.whole_or_member(target);
        let section = self.section(scope, &target, shape)?;
        Some((section, self.value_for(&repeated(scope, shape), shape, target.ty, target.store)))
    }

    fn assignment_of_shape(&self, scope: &Scope, target: &Variable, shape: &[Limit]) -> Option<String> {
        self.sides_of_shape(scope, target, shape).map(|(section, value)| format!("{section} = {value}"))
    }

    pub fn masked_assignment(&self, scope: &Scope) -> Option<String> {
        let target = self.target(scope, Variable::has_sections)?;
        let scope = &scope.only(|it| !is_second_name(it, target));
        let shape = self.shape_within(scope, target)?;
        let (mask, first) = (self.mask(scope, &shape)?, self.assignment_of_shape(scope, target, &shape)?);
        if self.chance(60) {
            return Some(format!("where ({mask}) {first}"));
        }
        let has_one_name = |other: &Variable| !scope.variables.iter().any(|it| is_second_name(it, other));
        let other = self.target(scope, |it| it.free_dims().len() >= shape.len() && has_one_name(it))?;
        let second = self.assignment_of_shape(scope, other, &shape).unwrap_or_default();
        let between = match self.between(1, 3) {
            1 => String::new(),
            2 => "elsewhere".into(),
            _ => format!("elsewhere ({})", self.mask(scope, &shape)?),
        };
        Some(format!("where ({mask})\n{first}\n{between}\n{second}\nend where"))
    }

    /// Its right side may read any element of the target, since all reads come before all writes.
    pub fn forall(&self, scope: &Scope) -> Option<String> {
        let target = self.member(self.target(scope, |it| !it.free_dims().is_empty())?);
        let ranges = self.ranges_over(scope, &target, 2)?;
        let owned = self.tied(&target, &ranges)?;
        let outer = Scope { is_pure: true, ..scope.only(|it| !is_second_name(it, &target)) };
        let inner = ranges.iter().fold(outer, |scope, range| range.sequential(&scope));
        let mask = self.chance(25).then(|| self.condition(&inner, &[], -1).text);
        let header = list(ranges.iter().map(Range::triplet).chain(mask));
        let (element, value) =
            (self.element(&inner.only(|_| false), &owned), self.value_for(&inner, &[], target.ty, target.store));
        Some(format!("forall ({header}) {element} = {value}"))
    }

    /// An operator with which several iterations can update the variable.
    pub fn fold_for(&self, variable: &Variable, is_atomic: bool) -> Option<Fold> {
        let (ty, is_plain_number) = (variable.ty, (Int..=Double).contains(&variable.ty));
        let function = |names: &[&'static str]| Some(Fold::Function(self.pick(names)));
        self.one_of(&[
            (when(variable.bound > variable.store && (is_plain_number || ty == Complex), 12), &|| Some(Fold::Sum)),
            (when(is_plain_number || (ty.is_ordered() && !is_atomic), 4), &|| function(&["max", "min"])),
            (when(is_plain_number && ty.is_integer() && variable.bound > variable.store, 3), &|| {
                function(&["iand", "ior", "ieor"])
            }),
            (when(ty.is_ordered() && !is_atomic, 1), &|| Some(Fold::Product)),
            (when(ty == Logical && !is_atomic, 1), &|| Some(Fold::Logic(self.pick(&[".and.", ".or.", ".neqv."])))),
        ])
    }

    /// A reduction or an atomic update that the enclosing loop expects, or one that the compiler may find.
    pub fn update(&self, scope: &Scope) -> Option<String> {
        let variable = self.weighted(&scope.variables, |it| match it.access {
            Access::Reduce(_) | Access::Atomic(_) => 20,
            Access::Write => 2 + when(it.bound > it.store, 4),
            Access::Read => 0,
        })?;
        self.update_of(scope, variable)
    }

    pub fn update_of(&self, scope: &Scope, variable: &Variable) -> Option<String> {
        let fold = match variable.access {
            Access::Reduce(fold) | Access::Atomic(fold) => fold,
            _ => self.fold_for(variable, false)?,
        };
        let others = scope.only(|it| it.storage != variable.storage || self.chance(10));
        let (place, term) = (self.element(&others, variable), self.term(&others, variable, fold)?);
        let is_atomic = matches!(variable.access, Access::Atomic(_));
        let operand = term.within(if fold == Fold::Sum { Binding::Product } else { Binding::Atom });
        let statement = match (fold, self.between(1, 4)) {
            (Fold::Function(name @ ("max" | "min")), 1) if !is_atomic => {
                format!("if ({term} {} {place}) {place} = {term}", if name == "max" { ">" } else { "<" })
            }
            (Fold::Logic(".or."), 1 | 2) => format!("if ({term}) {place} = .true."),
            (Fold::Function(name), 2) => format!("{place} = {name}({term}, {place})"),
            (Fold::Function(name), _) => format!("{place} = {name}({place}, {term})"),
            (Fold::Sum, 1) if !is_atomic => format!("{place} = {place} - {operand}"),
            (_, 2) => format!("{place} = {operand} {} {place}", fold.spelling()),
            _ => format!("{place} = {place} {} {operand}", fold.spelling()),
        };
        Some(match self.dialect {
            _ if !is_atomic => statement,
            Dialect::Cuda => {
                let operation = match fold.spelling() {
                    "+" => "add",
                    "ieor" => "xor",
                    name => name.trim_start_matches('i'),
                };
                either(format!("old_{} = atomic{operation}({place}, {term})", variable.ty.word()), statement)
            }
            Dialect::OpenMp => format!("{}\n{statement}", device_only("!$omp atomic update")),
            _ => format!("{}\n{statement}", device_only("!$acc atomic update")),
        })
    }

    fn term(&self, scope: &Scope, variable: &Variable, fold: Fold) -> Option<Value> {
        let ty = variable.ty;
        let bound = match fold {
            Fold::Logic(_) => return Some(self.condition(scope, &[], 0)),
            Fold::Product => {
                return Some(Value::call(
                    "merge",
                    &[&ty.literal(1), &ty.literal(-1), &self.condition(scope, &[], -1)],
                    ty,
                    1,
                ));
            }
            Fold::Function(_) => variable.store,
            Fold::Sum => self.spend(variable, (scope.trips / variable.copies).max(1))?,
        };
        let raw = match self.chance(if self.is_plain { 75 } else { 20 }) {
            true if self.is_textbook => self.product(self.input(scope), self.input(scope)),
            true => self.product(self.number(scope, &[], 0), self.number(scope, &[], 0)),
            false => self.number(scope, &[], self.between(0, 1) as i32),
        };
        let term = self.tamed(raw, bound).converted(ty);
        // With no bit set, or all, a constant term would turn the update into a plain assignment.
        Some(match fold.spelling() {
            "iand" => Value::call("ibset", &[&term, &Int.literal(0)], ty, bound),
            "ior" => Value::call("ibclr", &[&term, &Int.literal(0)], ty, bound),
            _ => term,
        })
    }
}

/// gfortran does not see that a statement reads its target under an associate name, or the other way round.
fn is_second_name(variable: &Variable, target: &Variable) -> bool {
    variable.storage == target.storage
        && variable.name != target.name
        && [variable.form, target.form].contains(&Form::Alias)
}
