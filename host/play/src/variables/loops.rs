//! The expansion of `loop` and `with_*`, which running, sending ahead and checking share.

use std::sync::Arc;

use wexec_template::{Context, ops};
use wexec_vars::{Map, Value};

use super::task_vars::TaskVars;
use crate::model::{Loop, Result, Task, TaskError, map_of};

/// The items of a loop, and the names under which a task sees them.
pub(crate) struct Items {
    pub values: Arc<Vec<Value>>,
    /// The loop's variable.
    pub name: String,
    index_name: Option<String>,
    is_extended: bool,
    lists_all: bool,
}

impl Items {
    /// Expands the task's loop, if it has one.
    pub fn expand(task: &Task, variables: &TaskVars) -> Result<Option<Items>> {
        let Some(Loop { lookup, terms }) = &task.keywords.loop_ else {
            return Ok(None);
        };
        let look_up = |lookup: &str| {
            let mut variables = variables.clone();
            let folder = task.spec().search_folder();
            variables.set_local(wexec_template::FILE_KIND, folder.into());
            let mut context = Context::new(&variables.state.templar, &variables);
            let terms = context.render_leniently(&terms.value)?.defined()?;
            ops::plain(&context.lookup(lookup, terms.each().to_vec().into())?.into())
        };
        let values = match lookup {
            None => variables.render(terms)?,
            Some(lookup) => {
                look_up(lookup).map_err(|error| TaskError::from(error).at(terms.place.as_ref()))?
            }
        };
        Items::new(task, values, variables).map(Some)
    }

    /// Applies the task's `loop_control` to the values that its loop has given.
    pub fn new(task: &Task, values: Value, variables: &TaskVars) -> Result<Items> {
        let Value::List(values) = values else {
            let kind = values.type_name();
            let why = format!(
                "a loop needs a list, not {kind}; for a lookup, use query() in place of lookup()"
            );
            let place = (task.keywords.loop_.as_ref()).and_then(|it| it.terms.place.as_ref());
            return Err(TaskError::new(why).at(place));
        };
        let control = &task.keywords.loop_control;
        let to_name = |name: &Value| Some(name.as_str()?.to_owned());
        let name = |given| variables.typed(given, "a loop's variable needs a name", to_name);
        let flag = |given| variables.typed(given, "this must be true or false", Value::to_bool);
        Ok(Items {
            values,
            name: name(&control.loop_var)?.unwrap_or_else(|| "item".to_owned()),
            index_name: name(&control.index_var)?,
            is_extended: flag(&control.extended)?.unwrap_or(false),
            lists_all: flag(&control.extended_allitems)?.unwrap_or(true),
        })
    }

    /// Returns the loop's variables for the item at `index`.
    pub fn variables(&self, index: usize) -> Map {
        let mut all = map_of([
            (&*self.name, self.values[index].clone()),
            ("ansible_loop_var", self.name.as_str().into()),
        ]);
        if let Some(name) = &self.index_name {
            all.insert(name.as_str().into(), index.into());
            all.insert("ansible_index_var".into(), name.as_str().into());
        }
        if self.is_extended {
            all.insert("ansible_loop".into(), self.extended(index).into());
        }
        all
    }

    fn extended(&self, index: usize) -> Map {
        let length = self.values.len();
        let mut about = map_of([
            ("index", (index + 1).into()),
            ("index0", index.into()),
            ("first", (index == 0).into()),
            ("last", (index + 1 == length).into()),
            ("length", length.into()),
            ("revindex", (length - index).into()),
            ("revindex0", (length - index - 1).into()),
        ]);
        if self.lists_all {
            about.insert("allitems".into(), Value::List(self.values.clone()));
        }
        if let Some(next) = self.values.get(index + 1) {
            about.insert("nextitem".into(), next.clone());
        }
        if index > 0 {
            about.insert("previtem".into(), self.values[index - 1].clone());
        }
        about
    }
}
