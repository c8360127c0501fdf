// SPDX-License-Identifier: GPL-2.0

//! A value that many objects have alike, and that is in memory once.
//!
//! A cluster has millions of QPs, and most of what is known of one is also true of the next.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// It acts as a plain value. Changing one that others have too makes a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shared<T>(Arc<T>);

impl<T: Eq> Shared<T> {
    /// Gives up its own memory for the other's, if the two are equal. Says whether they are.
    pub fn share_with(&mut self, other: &Self) -> bool {
        let is_equal = self == other;
        if is_equal {
            self.0.clone_from(&other.0);
        }
        is_equal
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

/// Makes the fields of a struct's [`Shared`] part act as its own.
macro_rules! has_shared_part {
    ($whole:ty, $field:ident: $part:ty) => {
        impl std::ops::Deref for $whole {
            type Target = $part;

            fn deref(&self) -> &$part {
                &self.$field
            }
        }

        impl std::ops::DerefMut for $whole {
            fn deref_mut(&mut self) -> &mut $part {
                &mut self.$field
            }
        }
    };
}
pub(super) use has_shared_part;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equals_are_shared_and_a_change_reaches_no_other() {
        let [one, mut same, mut other] = [1, 1, 2].map(Shared::from);
        assert!(same.share_with(&one) && Arc::ptr_eq(&same.0, &one.0));
        assert!(!other.share_with(&one));
        *same += 2;
        assert_eq!([*one, *same, *other], [1, 3, 2]);
    }
}
