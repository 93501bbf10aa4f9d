//! The table of what a file may hold. The readers take their names from it and
//! [`schema`](crate::schema) writes it out, so an editor and the command cannot disagree.

use std::fmt;

use crate::kind::Kind;

/// What one kind of element may hold.
pub struct Shape {
    /// The name of its type in the schema. Unique among shapes.
    pub name: &'static str,
    /// What it is, for an editor to show. May be empty.
    pub about: &'static str,
    /// Its attributes, in the order in which an error lists them.
    pub attributes: &'static [Field],
    /// Its children. They may come in any order; a reader limits their number.
    pub children: &'static [Child],
    /// Another shape whose children it may have too.
    pub extends: Option<&'static Shape>,
}

impl Shape {
    /// Has no attribute and no child.
    pub const EMPTY: Self = Self {
        name: "Empty",
        about: "",
        attributes: &[],
        children: &[],
        extends: None,
    };

    /// Whether `name` is one of its own children, and not one that it has by extending another.
    pub fn has_own_child(&self, name: &str) -> bool {
        self.children.iter().any(|child| child.name == name)
    }

    /// Its own children, and then the others of the shape that it extends.
    pub fn all_children(&'static self) -> impl Iterator<Item = &'static Child> {
        let bases = std::iter::successors(self.extends, |shape| shape.extends);
        let inherited = bases.flat_map(|shape| shape.children);
        (self.children.iter()).chain(inherited.filter(|child| !self.has_own_child(child.name)))
    }
}

/// Only the name, since a shape may hold itself.
impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An attribute that an element may have.
pub struct Field {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) is_required: bool,
    pub(crate) about: &'static str,
}

impl Field {
    /// One that may be left out.
    pub const fn optional(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            kind,
            is_required: false,
            about: "",
        }
    }

    /// One that every such element has.
    pub const fn required(name: &'static str, kind: Kind) -> Self {
        Self {
            is_required: true,
            ..Self::optional(name, kind)
        }
    }

    /// Says what it means, for an editor to show.
    pub const fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }
}

/// An element that another may hold.
pub struct Child {
    pub(crate) name: &'static str,
    pub(crate) shape: Option<&'static Shape>,
}

impl Child {
    /// The element called `name`.
    pub const fn new(name: &'static str, shape: &'static Shape) -> Self {
        Self {
            name,
            shape: Some(shape),
        }
    }

    /// One that a reader knows only so as to say why it is refused. The schema leaves it out.
    pub const fn refused(name: &'static str) -> Self {
        Self { name, shape: None }
    }
}
