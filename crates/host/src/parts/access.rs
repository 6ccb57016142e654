//! What a part must declare for the names in a frame to mean there what they do at its statement.
//!
//! Host association gives a part the names of its host, but not those of a construct or of an internal procedure, nor
//! OpenMP's private copies, and a pure part may change none. Such a module's name is imported again, and such a constant declared again. If any variable
//! is out of reach, all are passed as arguments. Where nothing serves, the frame stays.

use super::Parts;
use crate::edits::is_labelled;
use crate::frame::ALWAYS;
use crate::{Rewriter, spelling};
use kilnfort_sema::{ExprParts, Length, Object, Origin, Role, ScopeId, StmtParts, SymbolId, SymbolKind, Type, Value};
use kilnfort_syntax::ast::{self, Do, ExprKind, LoopControl, Stmt, StmtKind};
use std::collections::BTreeSet;

/// Where a frame's statement stands.
pub(super) struct Site<'a, 'm> {
    pub rewriter: &'a Rewriter<'m>,
    pub parts: &'a Parts,
    pub scope: ScopeId,
}

#[derive(Default)]
pub(super) struct Access {
    pub imports: BTreeSet<String>,
    pub declarations: Vec<String>,
    /// Each dummy with its actual.
    pub arguments: Vec<(String, String)>,
    provided: BTreeSet<String>,
}

/// Every name that `line` may take from its scope, and some words that are none.
fn words(line: &str) -> impl Iterator<Item = String> {
    let pieces = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '$' | '%'));
    let heads = pieces.filter_map(|piece| piece.split('%').next());
    // A literal's kind follows its digits, exponent or last dot, or precedes its quote.
    let ends_literal = |start: &str| {
        start.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E')) && !start.ends_with(['e', 'E'])
    };
    let names = heads.flat_map(move |word| {
        let kind = word.split_once('_').filter(|(start, _)| ends_literal(start)).map(|(_, kind)| kind);
        [Some(word), kind, word.strip_suffix('_')]
    });
    names.flatten().map(str::to_ascii_lowercase)
}

/// Leaves out generated lines that name nothing of the user's, but for types.
fn words_of_frame(lines: &[String]) -> BTreeSet<String> {
    let mut is_in_interface = false;
    let may_name = |line: &&String| {
        is_in_interface = *line == "interface" || (is_in_interface && *line != "end interface");
        let is_import = line.starts_with("use ") && line.contains(", only: ");
        let is_bracket = matches!(line.as_str(), ALWAYS | "block" | "end block" | "end interface" | "end if");
        if is_in_interface { line.starts_with("import ") } else { !is_import && !is_bracket && !is_labelled(line) }
    };
    lines.iter().filter(may_name).flat_map(|line| words(line)).collect()
}

fn add_written_names<'s>(stmt: &'s Stmt, names: &mut BTreeSet<&'s str>) {
    let mut pending: Vec<&ast::Expr> = stmt.expressions();
    match &stmt.kind {
        StmtKind::Directive(directive) | StmtKind::Construct { directive, .. } => {
            pending.extend(directive.clauses.iter().flat_map(|clause| &clause.arguments))
        }
        StmtKind::Do(Do { control: LoopControl::Counted(range), .. }) => _ = names.insert(&range.variable.text),
        _ => {}
    }
    while let Some(expr) = pending.pop() {
        if let ExprKind::Name(name) = &expr.kind {
            names.insert(&name.text);
        }
        pending.extend(expr.children());
    }
    stmt.blocks().into_iter().flatten().for_each(|inner| add_written_names(inner, names));
}

impl Site<'_, '_> {
    pub fn access(&self, stmt: &Stmt, lines: &[String]) -> Option<Access> {
        let (model, procedure) = (self.rewriter.model, &self.parts.current);
        let mut access = Access::default();
        self.inner_scopes().try_for_each(|inner| self.carry_scope(inner, &mut access))?;

        let (mut variables, mut bound_statics) = (Vec::new(), Vec::new());
        for word in words_of_frame(lines) {
            let number = word.strip_prefix("kf__").and_then(|number| number.parse::<u32>().ok());
            if number.is_some_and(|number| number <= procedure.earlier_names) {
                let (symbol, _) = self.rewriter.bound_statics.iter().find(|(_, pointer)| **pointer == word)?;
                bound_statics.push((word, *symbol));
            } else if let Some(symbol) = self.variable(&word) {
                variables.push((word, symbol));
            } else {
                self.provide(&word, &mut access)?;
            }
        }

        if procedure.has_openmp {
            // A variable that is passed by mistake could break `default(none)`, or be copied for a task.
            let mut written = BTreeSet::new();
            add_written_names(stmt, &mut written);
            variables.iter().all(|(name, _)| written.contains(name.as_str())).then_some(())?;
        }
        // gfortran reaches some variables through hidden ones, which host association does not bring along.
        let is_in_reach = |(name, symbol): &(String, SymbolId)| {
            self.is_hosts(name)
                && model[*symbol].object().is_some_and(|object| {
                    !matches!(object.role, Role::Result | Role::CrayPointee(_))
                        && !matches!(object.length, Some(Length::Deferred))
                })
        };
        if procedure.has_openmp || procedure.has_entry || procedure.is_pure || !variables.iter().all(is_in_reach) {
            variables.iter().try_for_each(|(name, symbol)| self.pass_variable(name, *symbol, &mut access))?;
        }
        bound_statics.iter().try_for_each(|(name, symbol)| self.pass_pointer_to(name, *symbol, &mut access))?;
        Some(access)
    }

    /// The scopes around the statement that are not around a part.
    fn inner_scopes(&self) -> impl Iterator<Item = ScopeId> {
        self.rewriter.model.enclosing_scopes(self.scope).take_while(|scope| *scope != self.parts.host)
    }

    fn is_hosts(&self, name: &str) -> bool {
        self.rewriter.model.lookup(self.scope, name) == self.rewriter.model.lookup(self.parts.host, name)
    }

    fn variable(&self, name: &str) -> Option<SymbolId> {
        let model = self.rewriter.model;
        let is_variable = |object: &Object| !matches!(object.role, Role::Constant);
        model.lookup(self.scope, name).filter(|symbol| model[*symbol].object().is_some_and(is_variable))
    }

    /// Provides what a scope gives its statements without their naming it, such as operators.
    fn carry_scope(&self, inner: ScopeId, access: &mut Access) -> Option<()> {
        let model = self.rewriter.model;
        let scope = &model[inner];
        let has_rules = scope.implicit.iter().flatten().any(|(ty, _)| *ty != Type::Unknown);
        let is_own_generic = |symbol: &SymbolId| model[*symbol].generic().is_some_and(|it| !it.specifics.is_empty());
        if has_rules || scope.has_unknown_names || scope.symbols.iter().any(is_own_generic) {
            return None;
        }
        scope.names.keys().filter(|name| name.ends_with(')')).try_for_each(|name| self.provide(name, access))
    }

    /// Gives a part the meaning of a name that is not a variable's.
    fn provide(&self, name: &str, access: &mut Access) -> Option<()> {
        let model = self.rewriter.model;
        let Some(symbol) = model.lookup(self.scope, name) else { return Some(()) };
        if !access.provided.insert(name.to_string()) {
            return Some(());
        }
        let is_local =
            model[symbol].scope == self.parts.host || self.inner_scopes().any(|it| it == model[symbol].scope);
        match &model[symbol].kind {
            SymbolKind::Namelist(_) => return None,
            SymbolKind::Object(object) if !matches!(object.role, Role::Constant) => return None,
            SymbolKind::Procedure(procedure) => match procedure.origin {
                Origin::Pointer | Origin::Dummy if self.parts.current.has_openmp => return None,
                Origin::Internal => {}
                // gfortran knows a function with no interface only from its use.
                Origin::External if procedure.implicit_result.is_none() => {}
                _ if is_local => return None,
                _ => {}
            },
            _ => {}
        }
        if self.is_hosts(name) {
            return Some(());
        }
        let mut namers = self.inner_scopes().filter(|scope| model[*scope].names.contains_key(name));
        match (model[symbol].object(), namers.next()?, namers.next()) {
            (Some(constant), ..) if is_local => self.declare_constant(name, symbol, constant, access),
            // Generics of one name in nested scopes do not merge as they would in one.
            (_, _, Some(_)) if model[symbol].generic().is_some() => None,
            (_, namer, _) => self.import(name, symbol, namer, access),
        }
    }

    /// Imports `symbol` from a module that `user` uses, or else the generics that it merges.
    fn import(&self, name: &str, symbol: SymbolId, user: ScopeId, access: &mut Access) -> Option<()> {
        let model = self.rewriter.model;
        for &module in &model[user].used_modules {
            let names = &model[module].names;
            let mut candidates = names.get_key_value(name).into_iter().chain(names);
            if let Some((theirs, _)) = candidates.find(|(theirs, it)| **it == symbol && model.exports(module, theirs)) {
                let item = if theirs == name { name.to_string() } else { format!("{name} => {theirs}") };
                access.imports.insert(format!("use {}, only: {item}", model[module].name));
                return Some(());
            }
        }
        let merged = model[symbol].generic().filter(|_| model[symbol].scope == user)?;
        merged.extends.iter().try_for_each(|part| self.import(name, *part, user, access))
    }

    fn declare_constant(&self, name: &str, symbol: SymbolId, constant: &Object, access: &mut Access) -> Option<()> {
        let model = self.rewriter.model;
        let value = match &constant.value {
            Some(Value::Integer(value)) if *value >= 0 => format!("{value}_{}", constant.ty.kind()?),
            // gfortran must fold any other itself, to get the same bits.
            _ => {
                let text = model.text(constant.initializer.as_ref()?.span);
                for word in words(&text) {
                    (model.lookup(model[symbol].scope, &word) == model.lookup(self.scope, &word)).then_some(())?;
                    self.provide(&word, access)?;
                }
                text
            }
        };
        let length = match &constant.length {
            Some(Length::Explicit(length)) => model.fold_integer(length)?.to_string(),
            _ => "*".into(),
        };
        let ty = self.spell_type(constant.ty, &length, access)?;
        let shape = spelling::constant_shape(model, constant)?;
        access.declarations.push(format!("{ty}, parameter :: {name}{shape} = {value}"));
        Some(())
    }

    /// `length` is for a character type.
    pub(super) fn spell_type(&self, ty: Type, length: &str, access: &mut Access) -> Option<String> {
        let model = self.rewriter.model;
        let Some(definition) = ty.definition() else {
            return if ty == Type::Unlimited { Some("class(*)".into()) } else { spelling::intrinsic_type(ty, length) };
        };
        model[definition].derived_type().filter(|it| !it.has_parameters)?;
        let name = match spelling::visible_type_name(model, self.scope, definition) {
            Some(name) => self.provide(&name, access).map(|()| name)?,
            None => {
                let (alias, import) = spelling::type_import(model, self.scope, definition)?;
                access.imports.insert(import);
                alias
            }
        };
        Some(format!("{}({name})", if matches!(ty, Type::Class(_)) { "class" } else { "type" }))
    }
}
