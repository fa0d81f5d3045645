//! What a script's syntax tree tells before it runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use millrace_model::settings::Problem;
use rhai::{AST, ASTFlags, ASTNode, Engine, Expr, Position, Stmt};

use super::RECORD;

/// Functions that are part of the language, and so in no package.
const BUILT_IN: [&str; 9] =
    ["print", "debug", "type_of", "Fn", "call", "curry", "is_shared", "is_def_var", "is_def_fn"];

pub struct Usage {
    /// The only fields that it touches, if it does nothing else with `record` but return it. The
    /// others then need not be converted, so a wide row costs no more than a narrow one.
    pub only_fields: Option<BTreeSet<String>>,
    pub reads_envelope: bool,
    pub masks: bool,
    pub text: Arc<str>,
}

impl Usage {
    pub fn of(ast: &AST, text: &Arc<str>) -> Self {
        let mut only_fields = Some(BTreeSet::new());
        let (mut reads_envelope, mut masks) = (false, false);
        ast.walk(&mut |path| {
            match variable(path.last()) {
                Some(RECORD) => match (field_of(path), &mut only_fields) {
                    (Some(name), Some(fields)) => _ = fields.insert(name.to_owned()),
                    _ if is_result(path, ast) => {}
                    _ => only_fields = None,
                },
                Some("source" | "timestamp") => reads_envelope = true,
                _ => masks |= call(path.last()).is_some_and(|(name, _)| name == "mask"),
            }
            true
        });
        Self { only_fields, reads_envelope, masks, text: text.clone() }
    }
}

fn variable<'a>(node: Option<&ASTNode<'a>>) -> Option<&'a str> {
    match node? {
        ASTNode::Expr(Expr::Variable(variable, ..)) => Some(&variable.1),
        _ => None,
    }
}

fn call<'a>(node: Option<&ASTNode<'a>>) -> Option<(&'a str, Position)> {
    match node? {
        ASTNode::Expr(Expr::FnCall(call, at) | Expr::MethodCall(call, at))
        | ASTNode::Stmt(Stmt::FnCall(call, at)) => {
            (!call.is_operator_call()).then_some((&call.name, *at))
        }
        _ => None,
    }
}

/// The `name` of `record.name` or `record["name"]`, where `path` ends at that `record`.
fn field_of<'a>(path: &[ASTNode<'a>]) -> Option<&'a str> {
    let [.., ASTNode::Expr(parent), ASTNode::Expr(this)] = path else { return None };
    let (Expr::Dot(pair, ..) | Expr::Index(pair, ..)) = parent else { return None };
    let first = match &pair.rhs {
        Expr::Dot(rest, ..) | Expr::Index(rest, ..) if matches!(parent, Expr::Dot(..)) => &rest.lhs,
        only => only,
    };
    match first {
        _ if !std::ptr::eq(&pair.lhs, *this) => None,
        Expr::Property(property, _) => Some(&property.2),
        Expr::StringConstant(name, _) => Some(name),
        _ => None,
    }
}

/// Whether the `record` that `path` ends at is the script's last word, or follows its `return`.
fn is_result(path: &[ASTNode], ast: &AST) -> bool {
    let Some(ASTNode::Stmt(outermost)) = path.first() else { return false };
    let mut own = ast.statements().iter();
    match path {
        [ASTNode::Stmt(Stmt::Expr(_)), _] => {
            own.last().is_some_and(|it| std::ptr::eq(it, *outermost))
        }
        [.., ASTNode::Stmt(Stmt::Return(_, flags, _)), _] => {
            !flags.contains(ASTFlags::BREAK) && own.any(|it| std::ptr::eq(it, *outermost))
        }
        _ => false,
    }
}

pub fn check_calls(ast: &AST, engine: &Engine) -> Result<(), (Problem, Position)> {
    let mut known = engine.collect_fn_metadata(None, |it| Some(it.metadata.name.to_string()), true);
    known.extend(ast.iter_functions().map(|function| function.name.to_owned()));
    known.extend(BUILT_IN.map(str::to_owned));
    let mut outcome = Ok(());
    ast.walk(&mut |path| {
        if let Some((name, at)) = call(path.last())
            && !known.iter().any(|known| known == name)
        {
            // Only the closures that rhai compiles may call `curry`.
            let is_offered = |name: &&str| !name.contains('$') && *name != "curry";
            let words = known.iter().map(String::as_str).filter(is_offered);
            let words: BTreeSet<_> =
                words.filter(|it| it.starts_with(char::is_lowercase)).collect();
            outcome = Err((Problem::unknown("function", name, words), at));
        }
        outcome.is_ok()
    });
    outcome
}

/// A script that ends with an assignment gives `()`, and would drop every row in silence.
pub fn check_result(ast: &AST) -> Result<(), (Problem, Position)> {
    let mut returns = false;
    ast.walk(&mut |path| {
        returns |= matches!(path.last(), Some(ASTNode::Stmt(Stmt::Return(Some(_), flags, _)))
            if !flags.contains(ASTFlags::BREAK));
        true
    });
    match ast.statements().last() {
        last @ (None | Some(Stmt::Assignment(_) | Stmt::Var(..))) if !returns => Err((
            Problem::new(
                "the script returns nothing, so it would drop every row",
                "end it with `record`",
            ),
            last.map_or(Position::NONE, Stmt::position),
        )),
        _ => Ok(()),
    }
}
