//! Finding the few stories that fail together among many, with few tries.

use crate::base::Result;

/// Sets of `stories` that fail together, though no part of one does. A set's last story is left out of later ones.
pub fn clashes<T: Copy + PartialEq>(
    stories: &[T],
    mut fail: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<Vec<T>>> {
    let mut left = stories.to_vec();
    let mut found = Vec::new();
    while !left.is_empty() && fail(&left)? {
        let clash = smallest(&left, &mut fail)?;
        left.retain(|story| Some(story) != clash.last());
        found.push(clash);
    }
    Ok(found)
}

/// The last story of the shortest start that fails is needed. The search goes on among those before it.
fn smallest<T: Copy>(failing: &[T], fail: &mut impl FnMut(&[T]) -> Result<bool>) -> Result<Vec<T>> {
    let mut needed = Vec::new();
    let mut others = failing;
    while !others.is_empty() && (needed.is_empty() || !fail(&needed)?) {
        let mut passes = 0;
        let mut fails = others.len();
        while fails - passes > 1 {
            let middle = passes.midpoint(fails);
            if fail(&[&others[..middle], &needed].concat())? {
                fails = middle;
            } else {
                passes = middle;
            }
        }
        needed.insert(0, others[passes]);
        others = &others[..passes];
    }
    Ok(needed)
}
