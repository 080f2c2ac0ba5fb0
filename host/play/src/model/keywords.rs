//! The keywords of tasks, and what each means for sending ahead and for slicing.

use std::sync::Arc;

use wexec_vars::Value;
use wexec_vars::yaml::Span;

use super::connection::is_connection_variable;
use super::task::Spanned;

/// Defines [`Keyword`] from a table, so that no keyword exists without both of its answers.
macro_rules! keywords {
    ($($variant:ident = $name:literal, send_ahead: $ahead:literal, slice: $slice:literal;)*) => {
        /// A keyword that tasks inherit, and whose innermost value holds.
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub(crate) enum Keyword {
            $($variant),*
        }

        impl Keyword {
            pub const ALL: &[(&str, Keyword)] = &[$(($name, Keyword::$variant)),*];

            /// Returns whether a task that has the keyword may still be sent ahead.
            pub fn allows_send_ahead(self) -> bool {
                [$($ahead),*][self as usize]
            }

            /// Returns whether a run of one slice can honour it. It cannot if it ties hosts together.
            pub fn allows_slicing(self) -> bool {
                [$($slice),*][self as usize]
            }
        }
    };
}

keywords! {
    AnyErrorsFatal = "any_errors_fatal", send_ahead: true, slice: false;
    Become = "become", send_ahead: true, slice: true;
    BecomeExe = "become_exe", send_ahead: true, slice: true;
    BecomeFlags = "become_flags", send_ahead: true, slice: true;
    BecomeMethod = "become_method", send_ahead: true, slice: true;
    BecomeUser = "become_user", send_ahead: true, slice: true;
    CheckMode = "check_mode", send_ahead: true, slice: true;
    Connection = "connection", send_ahead: true, slice: true;
    Debugger = "debugger", send_ahead: true, slice: true;
    DelegateFacts = "delegate_facts", send_ahead: true, slice: true;
    DelegateTo = "delegate_to", send_ahead: true, slice: true;
    Diff = "diff", send_ahead: true, slice: true;
    IgnoreErrors = "ignore_errors", send_ahead: true, slice: true;
    // A call whose outcome is unknown would be sent again.
    IgnoreUnreachable = "ignore_unreachable", send_ahead: false, slice: true;
    NoLog = "no_log", send_ahead: true, slice: true;
    Port = "port", send_ahead: true, slice: true;
    RemoteUser = "remote_user", send_ahead: true, slice: true;
    RunOnce = "run_once", send_ahead: false, slice: false;
    Throttle = "throttle", send_ahead: false, slice: false;
    Timeout = "timeout", send_ahead: true, slice: true;
}

impl Keyword {
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// A task's `loop`, or its `with_*`.
#[derive(Clone)]
pub(crate) struct Loop {
    /// The `items` of `with_items`. `None` for `loop`.
    pub lookup: Option<Arc<str>>,
    pub terms: Spanned,
}

#[derive(Clone, Default)]
pub(crate) struct LoopControl {
    pub loop_var: Option<Spanned>,
    pub index_var: Option<Spanned>,
    pub label: Option<Spanned>,
    pub pause: Option<Spanned>,
    pub extended: Option<Spanned>,
    pub extended_allitems: Option<Spanned>,
    pub break_when: Vec<Spanned>,
}

/// The keywords that only a task has.
#[derive(Clone, Default)]
pub(crate) struct TaskKeywords {
    pub name: Option<Value>,
    pub place: Option<Span>,
    pub loop_: Option<Loop>,
    pub loop_control: LoopControl,
    pub register: Option<Arc<str>>,
    pub changed_when: Vec<Spanned>,
    pub failed_when: Vec<Spanned>,
    pub until: Vec<Spanned>,
    pub retries: Option<Spanned>,
    pub delay: Option<Spanned>,
    pub run_async: Option<Spanned>,
    pub poll: Option<Spanned>,
    pub listen: Vec<Value>,
    pub is_handler: bool,
    /// The keywords that an include hands down.
    pub apply: Option<wexec_vars::yaml::Node>,
}

impl TaskKeywords {
    /// Returns whether the agent's own view of success decides how the play goes on after the task.
    ///
    /// The patterns have no `..`, so a new keyword does not compile until it is listed here. These
    /// keywords concern one host each. One that ties hosts together must be a [`Keyword`].
    pub fn allow_send_ahead(&self) -> bool {
        let TaskKeywords {
            name: _,
            place: _,
            loop_: _,
            listen: _,
            is_handler: _,
            apply: _,
            // These have no effect without `retries`, `until` or `async`.
            delay: _,
            poll: _,
            register,
            changed_when,
            failed_when,
            until,
            retries,
            run_async,
            loop_control,
        } = self;
        let LoopControl {
            loop_var: _,
            index_var: _,
            label: _,
            extended: _,
            extended_allitems: _,
            pause,
            break_when,
        } = loop_control;
        let is_literal = |given: &Spanned| matches!(given.value, Value::Bool(_));
        let is_false = |given: &Spanned| given.value == Value::Bool(false);
        changed_when.iter().all(is_literal)
            && failed_when.iter().all(is_false)
            && until.is_empty()
            && break_when.is_empty()
            && [retries, run_async, pause].iter().all(|it| it.is_none())
            && !register.as_deref().is_some_and(is_connection_variable)
    }
}
