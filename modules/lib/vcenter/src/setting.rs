//! Read, compare, and write only on a difference.

use wexec_sdk::api::{Answer, Call, Client};
use wexec_sdk::{Error, Map, Outcome, Result, Value, json, task};

/// Something below `/api/appliance`, in an open session.
pub struct Setting<'a> {
    session: Client,
    path: &'a str,
    item: Option<&'a str>,
}

impl<'a> Setting<'a> {
    pub(crate) fn new(session: Client, path: &'a str) -> Self {
        Setting {
            session,
            path,
            item: None,
        }
    }

    /// One item of this collection, such as a service.
    #[must_use]
    pub fn item(self, name: &'a str) -> Self {
        let item = Some(name);
        Setting { item, ..self }
    }

    pub fn call(&self, method: &str) -> Call {
        let call = (self.session).call(method, &format!("/api/appliance{}", self.path));
        self.item.into_iter().fold(call, Call::segment)
    }

    pub fn action(&self, name: &str) -> Call {
        self.call("POST").query("action", name)
    }

    pub fn put(&self, body: &Value) -> Call {
        self.call("PUT").json(body)
    }

    pub fn read(&self) -> Result<Value> {
        value(self.call("GET").answer()?)
    }

    /// Returns the item, or `None` if the vCenter has no such item.
    pub fn read_optional(&self) -> Result<Option<Value>> {
        match self.call("GET").answer()? {
            answer if answer.body["error_type"] == "NOT_FOUND" => Ok(None),
            answer => value(answer).map(Some),
        }
    }

    pub fn info(self) -> Result<Outcome> {
        Ok(unchanged(self.read()?))
    }

    /// Has the vCenter try these values out, which changes nothing.
    pub fn test(&self, body: &Value) -> Result<Outcome> {
        Ok(unchanged(value(self.action("test").json(body).answer()?)?))
    }

    /// Changes a setting that is read as a bare value, and written as `{key: value}`.
    pub fn set(&self, key: &str, wanted: Value) -> Result<Outcome> {
        let write = self.put(&json!({key: wanted}));
        self.converge(self.read()?, |_| wanted.clone(), write)
    }

    /// `wanted` says what a value should become. Nothing is written if that is what it is.
    pub fn converge(
        &self,
        before: Value,
        wanted: impl Fn(&Value) -> Value,
        write: Call,
    ) -> Result<Outcome> {
        if wanted(&before) == before {
            return Ok(unchanged(before));
        }
        self.write(before, wanted, write)
    }

    /// Writes in any case, and reports a change, as for a restart.
    pub fn force(
        &self,
        before: Value,
        wanted: impl Fn(&Value) -> Value,
        write: Call,
    ) -> Result<Outcome> {
        self.write_as(changed, before, wanted, write)
    }

    /// Writes in any case, for what a read cannot show. Only what it shows counts as a change.
    pub fn write(
        &self,
        before: Value,
        wanted: impl Fn(&Value) -> Value,
        write: Call,
    ) -> Result<Outcome> {
        self.write_as(compared, before, wanted, write)
    }

    fn write_as(
        &self,
        report: fn(&Value, Value) -> Outcome,
        before: Value,
        wanted: impl Fn(&Value) -> Value,
        write: Call,
    ) -> Result<Outcome> {
        if task::check_mode() {
            return Ok(report(&before, wanted(&before)));
        }
        let answer = write.answer()?;
        if let Some("ALREADY_EXISTS" | "ALREADY_IN_DESIRED_STATE") =
            answer.body["error_type"].as_str()
        {
            return Ok(unchanged(before));
        }
        if !answer.is_success() && !may_have_been_applied(&answer) {
            return Err(failure(answer));
        }
        let after = self.read_optional();
        let after = after.map_err(|error| error.context("after writing").with("changed", true))?;
        let after = after.unwrap_or_default();
        if !answer.is_success() && wanted(&after) != after {
            return Err(failure(answer).with("changed", after != before));
        }
        Ok(report(&before, after))
    }
}

/// `object` with these keys set.
pub fn overlaid(object: &Value, keys: &Map) -> Value {
    let mut all = object.as_object().cloned().unwrap_or_default();
    all.extend(keys.clone());
    all.into()
}

/// vSphere 7.0.2 can change its DNS servers and still report this failure.
fn may_have_been_applied(answer: &Answer) -> bool {
    let message = &answer.body["messages"][0];
    let detail = message["args"][0].as_str().unwrap_or_default();
    answer.status == 500
        && message["id"] == "com.vmware.applmgmt.err_operation_failed"
        && detail.contains("RUNNING → CLOSED")
}

fn value(answer: Answer) -> Result<Value> {
    keep_passwords_secret(&answer.body);
    if !answer.is_success() {
        return Err(failure(answer));
    }
    Ok(answer.body)
}

/// A vCenter may give back the passwords of its proxies.
fn keep_passwords_secret(value: &Value) {
    if let Some(password) = value["password"].as_str() {
        task::keep_secret(password);
    }
    (value.as_object().into_iter().flat_map(Map::values)).for_each(keep_passwords_secret);
}

fn failure(answer: Answer) -> Error {
    answer.error().with("value", answer.body)
}

fn unchanged(value: Value) -> Outcome {
    Outcome::unchanged().with("value", value)
}

/// The vCenter may spell a value in its own way, and so have had it all along.
fn compared(before: &Value, after: Value) -> Outcome {
    if after == *before {
        return unchanged(after);
    }
    changed(before, after)
}

fn changed(before: &Value, after: Value) -> Outcome {
    let mut outcome = Outcome::new(true);
    if task::diff_mode() {
        let [before, after] = [before, &after].map(|value| format!("{value:#}\n"));
        outcome = outcome.with("diff", json!({"before": before, "after": after}));
    }
    outcome.with("value", after)
}
