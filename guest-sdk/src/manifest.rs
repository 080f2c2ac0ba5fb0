//! The manifest as constant data, and its JSON, written at compile time.

pub type Pairs = &'static [(&'static str, Json)];

#[derive(Clone, Copy)]
pub enum Json {
    Null,
    Bool(bool),
    Number(&'static str),
    Text(&'static str),
    List(&'static [Json]),
    Map(Pairs),
    Type(Type),
}

#[derive(Clone, Copy)]
pub enum Type {
    Plain(&'static str),
    Choice(&'static [Json]),
    List(&'static Type),
    Object(&'static Object),
}

pub struct Object {
    pub doc: &'static str,
    pub members: &'static [Member],
}

pub enum Member {
    Field(Field),
    Rule(Json),
    Refused(Json),
    Flattened(&'static Object),
}

pub struct Field {
    pub name: &'static str,
    pub kind: Type,
    /// The other keys of the field's JSON.
    pub keys: Pairs,
}

pub struct Manifest {
    /// The module's documentation. If it is empty, that of the arguments is used.
    pub doc: &'static str,
    pub args: &'static Object,
    /// The other keys of the manifest's JSON.
    pub keys: Pairs,
}

macro_rules! each {
    ($item:pat in $slice:expr => $body:expr) => {{
        let mut rest: &[_] = $slice;
        while let [$item, tail @ ..] = rest {
            rest = tail;
            $body;
        }
    }};
}

impl Object {
    /// Whether a path of names leads to an argument.
    pub const fn has(&self, path: &[&str]) -> bool {
        let [name, below @ ..] = path else {
            return true;
        };
        each!(member in self.members => match member {
            Member::Field(field) if same(field.name, name) => return field.kind.has(below),
            Member::Flattened(inner) if inner.has(path) => return true,
            _ => {}
        });
        false
    }

    /// Whether giving none of the arguments may be a mistake.
    pub const fn needs_something(&self) -> bool {
        each!(member in self.members => match member {
            Member::Field(field) => each!((key, value) in field.keys => {
                if same(key, "required") && matches!(value, Json::Bool(true)) {
                    return true;
                }
            }),
            Member::Rule(Json::Map([(rule, _)])) if same(rule, "one_of") || same(rule, "required_if") => {
                return true;
            }
            Member::Flattened(inner) if inner.needs_something() => return true,
            _ => {}
        });
        false
    }
}

impl Type {
    /// False if a choice is wanted, and this text is none. The host checks other values.
    pub const fn offers(&self, value: &Json) -> bool {
        match (self, value) {
            (Type::Choice(choices), Json::Text(text)) => {
                each!(choice in choices => if matches!(choice, Json::Text(name) if same(name, text)) {
                    return true;
                });
                false
            }
            (Type::List(inner), Json::List(items)) => {
                each!(item in items => if !inner.offers(item) {
                    return false;
                });
                true
            }
            _ => true,
        }
    }

    const fn has(&self, path: &[&str]) -> bool {
        match self {
            Type::List(inner) => inner.has(path),
            Type::Object(object) => object.has(path),
            _ => path.is_empty(),
        }
    }
}

const fn same(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.as_bytes(), other.as_bytes());
    while let ([a, one_rest @ ..], [b, other_rest @ ..]) = (one, other) {
        if *a != *b {
            return false;
        }
        (one, other) = (one_rest, other_rest);
    }
    one.is_empty() && other.is_empty()
}

impl Manifest {
    pub const fn size(&self) -> usize {
        self.write::<0>().length
    }

    /// `N` must be [`Manifest::size`].
    pub const fn json<const N: usize>(&self) -> [u8; N] {
        self.write().bytes
    }

    const fn write<const N: usize>(&self) -> Writer<N> {
        let mut out = Writer {
            bytes: [0; N],
            length: 0,
            last: 0,
        };
        let doc = if self.doc.is_empty() {
            self.args.doc
        } else {
            self.doc
        };
        out.byte(b'{');
        out.pairs(&[("format", Json::Number("1")), ("doc", Json::Text(doc))]);
        out.pairs(self.keys);
        out.key("args");
        out.object(self.args);
        out.byte(b'}');
        out
    }
}

/// Counts what does not fit, so that a first pass can measure.
struct Writer<const N: usize> {
    bytes: [u8; N],
    length: usize,
    last: u8,
}

#[derive(Clone, Copy)]
enum Section {
    Fields,
    Rules,
    Refused,
}

impl<const N: usize> Writer<N> {
    const fn byte(&mut self, byte: u8) {
        if self.length < N {
            self.bytes[self.length] = byte;
        }
        self.length += 1;
        self.last = byte;
    }

    const fn raw(&mut self, text: &str) {
        each!(byte in text.as_bytes() => self.byte(*byte));
    }

    const fn comma(&mut self) {
        if !matches!(self.last, b'[' | b'{' | b':') {
            self.byte(b',');
        }
    }

    const fn text(&mut self, text: &str) {
        self.byte(b'"');
        each!(byte in text.as_bytes() => match *byte {
            byte @ (b'"' | b'\\' | ..b' ') => {
                self.raw("\\u00");
                self.byte(b'0' + byte / 16);
                self.byte(b"0123456789abcdef"[byte as usize % 16]);
            }
            byte => self.byte(byte),
        });
        self.byte(b'"');
    }

    const fn key(&mut self, key: &str) {
        self.comma();
        self.text(key);
        self.byte(b':');
    }

    const fn pairs(&mut self, pairs: &[(&str, Json)]) {
        each!((key, value) in pairs => if !matches!(value, Json::Null) {
            self.key(key);
            self.value(value);
        });
    }

    const fn map(&mut self, pairs: &[(&str, Json)]) {
        self.byte(b'{');
        self.pairs(pairs);
        self.byte(b'}');
    }

    const fn value(&mut self, value: &Json) {
        self.comma();
        match *value {
            Json::Null => self.raw("null"),
            Json::Bool(value) => self.raw(if value { "true" } else { "false" }),
            Json::Number(digits) => self.raw(digits),
            Json::Text(text) | Json::Type(Type::Plain(text)) => self.text(text),
            Json::List(items) => {
                self.byte(b'[');
                each!(item in items => self.value(item));
                self.byte(b']');
            }
            Json::Map(pairs) => self.map(pairs),
            Json::Type(Type::Choice(names)) => self.map(&[("choice", Json::List(names))]),
            Json::Type(Type::List(inner)) => self.map(&[("list", Json::Type(*inner))]),
            Json::Type(Type::Object(object)) => {
                self.raw("{\"object\":");
                self.object(object);
                self.byte(b'}');
            }
        }
    }

    const fn object(&mut self, object: &Object) {
        const SECTIONS: &[(&str, Section)] = &[
            ("fields", Section::Fields),
            ("rules", Section::Rules),
            ("refused", Section::Refused),
        ];
        self.byte(b'{');
        each!((key, section) in SECTIONS => {
            self.key(key);
            self.byte(b'[');
            self.section(object, *section);
            self.byte(b']');
        });
        self.byte(b'}');
    }

    const fn section(&mut self, object: &Object, section: Section) {
        each!(member in object.members => match (member, section) {
            (Member::Flattened(inner), _) => self.section(inner, section),
            (Member::Field(field), Section::Fields) => {
                self.comma();
                self.byte(b'{');
                self.pairs(&[("name", Json::Text(field.name)), ("type", Json::Type(field.kind))]);
                self.pairs(field.keys);
                self.byte(b'}');
            }
            (Member::Rule(json), Section::Rules) | (Member::Refused(json), Section::Refused) => {
                self.value(json);
            }
            _ => {}
        });
    }
}
