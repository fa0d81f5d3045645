//! The variables that closures capture in one run. rhai's limits do not see them. They are held to
//! the run's end and then emptied one by one: left to rhai, a chain of closures would overflow the
//! stack as it is dropped, and a ring would never be freed.

use std::cell::RefCell;

use rhai::{AST, ASTNode, Dynamic, ImmutableString, Scope, Stmt};

use super::operators::Outcome;

const MOST: usize = 10_000;

thread_local! {
    static HELD: RefCell<Vec<Dynamic>> = const { RefCell::new(Vec::new()) };
    /// For each name that a closure uses, whether it was captured when it was last looked up.
    static WAS_CAPTURED: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
}

/// The names that a script's closures capture.
pub struct Captures(Vec<ImmutableString>);

impl Captures {
    pub fn of(ast: &AST) -> Self {
        let mut names = Vec::new();
        ast.walk(&mut |path| {
            if let Some(ASTNode::Stmt(Stmt::Share(shared))) = path.last() {
                names.extend(shared.iter().map(|(variable, _)| variable.name.clone()));
            }
            true
        });
        Self(names)
    }

    /// rhai looks a variable up just before it captures it, and again just after.
    pub fn note(&self, name: &str, scope: &Scope) -> Outcome<()> {
        let Some(index) = self.0.iter().position(|it| it == name) else { return Ok(()) };
        let captured = scope.get(name).filter(|value| value.is_shared());
        let was_captured = WAS_CAPTURED.with_borrow_mut(|all| {
            all.resize(self.0.len(), false);
            std::mem::replace(&mut all[index], captured.is_some())
        });
        let Some(variable) = captured.filter(|_| !was_captured) else { return Ok(()) };
        HELD.with_borrow_mut(|held| {
            held.push(variable.clone());
            match held.len() {
                ..=MOST => Ok(()),
                _ => Err("closures capture too many variables; make them outside the loop".into()),
            }
        })
    }
}

/// Lets go of what was captured when it is dropped.
pub struct Run;

impl Drop for Run {
    fn drop(&mut self) {
        HELD.with_borrow_mut(|held| {
            // `rules` and `params` are constants, and serve the next run.
            for variable in held.iter_mut().filter(|it| !it.is_read_only()) {
                drop(variable.write_lock::<Dynamic>().map(|mut value| value.take()));
            }
            held.clear();
        });
    }
}
