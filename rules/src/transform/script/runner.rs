//! Runs one script again and again. rhai's own `eval` would look up each function anew every time.

use rhai::{
    AST, Caches, Dynamic, Engine, EvalAltResult, EvalContext, Expr, GlobalRuntimeState, Position,
    Scope, Stmt, StmtBlock,
};

use super::captures::Captures;
use super::operators::Outcome;
use super::{RECORD, nesting, watch};

/// A script can make a function's name out of a row's text, and each name is remembered.
const MOST_REMEMBERED_CALLS: usize = 1_000;

pub struct Runner {
    engine: Engine,
    body: Expr,
    /// The `record` at its end is left out of `body`, where it would be copied.
    ends_with_record: bool,
    state: GlobalRuntimeState,
    caches: Caches,
}

impl Runner {
    pub fn new(mut engine: Engine, ast: &AST) -> Self {
        let captures = Captures::of(ast);
        // For the limits that rhai lacks.
        engine.on_var(move |name, _, context| {
            captures.note(name, context.scope())?;
            nesting::check(name, context.scope()).map(|()| None)
        });
        let mut state = engine.new_global_runtime_state();
        state.lib.push(ast.shared_lib().clone());
        let mut statements = ast.statements().to_vec();
        let ends_with_record = statements.pop_if(|last| is_record(last)).is_some();
        let body = Expr::Stmt(StmtBlock::new(statements, Position::NONE, Position::NONE).into());
        Self { engine, body, ends_with_record, state, caches: Caches::new() }
    }

    /// Leaves the script's variables in `scope`.
    pub fn run(&mut self, scope: &mut Scope) -> Outcome<Dynamic> {
        watch::start_run();
        if self.caches.fn_resolution_cache_mut().dict.len() > MOST_REMEMBERED_CALLS {
            self.caches = Caches::new();
        }
        let mut state = self.state.clone();
        let mut context = EvalContext::new(&self.engine, &mut state, &mut self.caches, scope, None);
        let outcome = context.eval_expression_tree_raw(&(&self.body).into(), false);
        match outcome {
            Ok(_) if self.ends_with_record => Ok(take_record(scope)),
            Ok(value) => Ok(value),
            Err(error) => match *error {
                EvalAltResult::Return(value, _) | EvalAltResult::Exit(value, _) => Ok(value),
                _ => Err(error),
            },
        }
    }
}

fn is_record(statement: &Stmt) -> bool {
    matches!(statement, Stmt::Expr(expr) if matches!(&**expr, Expr::Variable(it, ..) if it.1 == RECORD))
}

fn take_record(scope: &mut Scope) -> Dynamic {
    // A script may have declared a constant of that name, which cannot be taken.
    let taken = scope.get_mut(RECORD).map(Dynamic::take);
    taken.or_else(|| scope.get(RECORD).cloned()).unwrap_or_default()
}
