//! One compiled CEL expression over a member, which it calls `self`.

use std::sync::Arc;

use anyhow::bail;
use cel::{
    Context, Env, ExecutionError, IdedExpr, Program, Value,
    common::ast::{EntryExpr, Expr, LiteralValue},
};

pub(super) const MEMBER: &str = "self";

#[derive(Debug)]
pub(super) struct Expression {
    name: &'static str,
    program: Program,
    /// JSON pointers to the fields that it reads.
    pub fields: Vec<String>,
}

impl Expression {
    pub fn compile(env: &Arc<Env>, name: &'static str, source: &str) -> Result<Self, String> {
        let program = env.compile(source).map_err(|errors| errors.to_string())?;
        let mut survey = Survey { env, variables: vec![MEMBER], fields: Vec::new() };
        survey.visit(program.expression())?;
        let fields = survey.fields;
        Ok(Self { name, program, fields })
    }

    /// `None` if it reads a field that is absent, as most of a new member's status is.
    fn evaluate(&self, member: &Context<'_, '_>) -> anyhow::Result<Option<Value>> {
        match self.program.execute(member) {
            Ok(Value::Null) | Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)) => Ok(None),
            Ok(value) => Ok(Some(value)),
            Err(error) => bail!("the expression {} failed: {error}", self.name),
        }
    }

    pub fn holds(&self, member: &Context<'_, '_>) -> anyhow::Result<bool> {
        match self.evaluate(member)? {
            None => Ok(false),
            Some(Value::Bool(holds)) => Ok(holds),
            Some(other) => bail!("the expression {} gave a {}, not a bool", self.name, other.type_of()),
        }
    }

    pub fn text(&self, member: &Context<'_, '_>) -> anyhow::Result<Option<String>> {
        match self.evaluate(member)? {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.to_string()).filter(|text| !text.is_empty())),
            Some(other) => bail!("the expression {} gave a {}, not a string", self.name, other.type_of()),
        }
    }
}

/// Walks an expression for the fields that it reads, and for names that would fail only once it ran.
struct Survey<'a> {
    env: &'a Arc<Env>,
    variables: Vec<&'a str>,
    fields: Vec<String>,
}

impl<'a> Survey<'a> {
    fn visit(&mut self, node: &'a IdedExpr) -> Result<(), String> {
        refuse_escapes(node)?;
        if let Some(pointer) = pointer(node) {
            self.fields.extend(Some(pointer).filter(|pointer| !pointer.is_empty()));
            return Ok(());
        }
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Ident(name) if !self.variables.contains(&name.as_str()) && !self.is_defined(name) => {
                return Err(format!("unknown name {name:?}; the member is called {MEMBER:?}"));
            }
            Expr::Call(call) => {
                let name = &call.func_name;
                let arguments = vec!["''"; call.args.len()].join(",");
                // Such as `math.abs`, whose first half is no variable.
                if let Some(Expr::Ident(library)) = call.target.as_deref().map(|target| &target.expr)
                    && !self.variables.contains(&library.as_str())
                    && self.is_defined(&format!("{library}.{name}({arguments})"))
                {
                    return call.args.iter().try_for_each(|argument| self.visit(argument));
                }
                let target = if call.target.is_some() { "''." } else { "" };
                if name.starts_with(char::is_alphabetic) && !self.is_defined(&format!("{target}{name}({arguments})")) {
                    return Err(format!("unknown function {name:?}"));
                }
                call.target.as_deref().into_iter().chain(&call.args).collect()
            }
            Expr::Comprehension(each) => {
                self.variables
                    .extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).map(String::as_str));
                vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result]
            }
            Expr::Select(select) => vec![&select.operand],
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Map(map) => (map.entries.iter())
                .flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                })
                .collect(),
            _ => Vec::new(),
        };
        children.into_iter().try_for_each(|child| self.visit(child))
    }

    fn is_defined(&self, probe: &str) -> bool {
        let result = self.env.compile(probe).map(|program| program.execute(&Context::with_env(self.env.clone())));
        !matches!(result, Ok(Err(ExecutionError::UndeclaredReference(_))))
    }
}

/// The API server's CEL writes the field `a-b` as `a__dash__b`. Here that would be a field that is always absent.
fn refuse_escapes(node: &IdedExpr) -> Result<(), String> {
    match &node.expr {
        Expr::Select(select) => {
            let field = select.field.as_str();
            let escapes = [("__dash__", "-"), ("__dot__", "."), ("__slash__", "/"), ("__underscores__", "__")];
            let mut meant = escapes.iter().fold(field.to_owned(), |name, (escape, text)| name.replace(escape, text));
            if let Some(keyword) = meant.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")) {
                meant = keyword.to_owned();
            }
            if meant != field {
                return Err(format!("field names are not escaped here: write ['{meant}'] for .{field}"));
            }
            refuse_escapes(&select.operand)
        }
        Expr::Call(call) => call.args.first().map_or(Ok(()), refuse_escapes),
        _ => Ok(()),
    }
}

/// `self.a['b']` as `/a/b`.
fn pointer(node: &IdedExpr) -> Option<String> {
    let (parent, field) = match &node.expr {
        Expr::Ident(name) => return (name == MEMBER).then(String::new),
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) if matches!(call.func_name.as_str(), "_[_]" | "_[?_]" | "_?._") => match &call.args[..] {
            [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (parent, key.inner()),
            _ => return None,
        },
        _ => return None,
    };
    Some(format!("{}/{}", pointer(parent)?, field.replace('~', "~0").replace('/', "~1")))
}
