//! The random operations. The bit generators give XLA's numbers.

use tanjit_core::{Result, Shape, ensure, error};
use tanjit_math::{DType, Scalar};

use super::Op;
use super::entropy::fresh_key;
use crate::primitives::slice::slice_axis;
use crate::primitives::threefry::{THREEFRY, Word};
use crate::{Array, lax, random, stack};

pub(super) fn rng(op: &Op<'_>) -> Result<Array> {
    op.expect_operands(3)?;
    let (a, b, shape) = (op.operand(0)?, op.operand(1)?, op.constant_shape(2)?);
    let (mut key, dtype) = (fresh_key()?, a.dtype());
    // A batch of devices would share one draw.
    if let Some(device) = &*op.frame.importer.device.borrow() {
        key = random::fold_in(&key, &device.number);
    }
    Ok(match op.get("rng_distribution")? {
        "UNIFORM" if dtype.is_float() => {
            let below = b.next_after(&a);
            random::uniform_in(&key, a, b, &shape, dtype).minimum(below)
        }
        "UNIFORM" if dtype.is_bool() => a.broadcast_to(&shape),
        "UNIFORM" => random::randint(&key, a, b, &shape, dtype),
        "NORMAL" => a + b * random::normal(&key, &shape, dtype),
        other => return Err(error!(Value, "expected UNIFORM or NORMAL, found {other}")),
    })
}

/// The cipher of `jax.random`, on the two words of keys and then those of counters.
pub(super) fn threefry_2x32(op: &Op<'_>) -> Result<Vec<Array>> {
    let words: [Array; 4] = op.operands()?;
    ensure!(words.iter().all(|x| x.dtype() == DType::U32), Type, "expected operands of ui32");
    let [a, b, c, d] = words;
    Ok(Array::halves(&THREEFRY.apply([Array::pair(&[a, b]), Array::pair(&[c, d])])).into())
}

pub(super) fn bit_generator(op: &Op<'_>) -> Result<Vec<Array>> {
    let ([state], shape, dtype) = (op.operands()?, op.result_shape(1)?, op.result_dtype(1)?);
    ensure!(
        state.dtype() == DType::U64 && matches!(state.shape(), [2 | 3]),
        Type,
        "expected a state of 2 or 3 u64, found {}",
        state.ty()
    );
    ensure!(
        !dtype.is_complex() && !dtype.is_bool(),
        Type,
        "cannot make random bits of type {dtype}"
    );
    let (is_wide, counter) = (dtype.bits() > 32, state.at(1));
    let (bits, used) = match op.get("rng_algorithm")? {
        "THREE_FRY" => threefry(&state, shape, is_wide)?,
        "PHILOX" | "DEFAULT" => philox(&state, shape, is_wide)?,
        other => return Err(error!(Value, "expected DEFAULT, PHILOX or THREE_FRY, found {other}")),
    };
    let mut next = state.unstack(0);
    next[1] = &counter + used;
    if let [_, low, high] = &mut next[..] {
        *high = &*high + low.lt(counter);
    }
    let bits = if dtype.is_int() {
        bits.astype(dtype)
    } else {
        lax::bitcast(&bits.astype(dtype.storage()), dtype)?
    };
    Ok(vec![stack(next, 0), bits])
}

/// The words of a u64, the low one first.
fn words(x: &Array) -> [Array; 2] {
    let [high, low] = Array::halves(x);
    [low, high]
}

/// The bits, and how many counters they use.
fn threefry(state: &Array, shape: &[usize], is_wide: bool) -> Result<(Array, usize)> {
    let blocks = |shape: &[usize]| -> Result<Array> {
        let counters =
            Array::arange(shape.iter().product(), DType::U64).reshape(shape) + state.at(1);
        THREEFRY.bind((), &[state.at(0), counters].map(|x| Array::pair(&words(&x))))
    };
    if is_wide {
        return Ok((Array::pair(&words(&blocks(shape)?)), shape.iter().product()));
    }
    // The two words of a block are neighbours along the first even axis, or else the longest one.
    let mut half = if shape.is_empty() { Shape::from_elem(1, 1) } else { shape.into() };
    let longest = (0..half.len()).rev().max_by_key(|&axis| half[axis]);
    let axis = half.iter().position(|n| n % 2 == 0).or(longest).unwrap_or_default();
    let n = half[axis];
    half[axis] = n.div_ceil(2);
    let (pairs, used) =
        (stack(Array::halves(&blocks(&half)?), axis as isize + 1), half.iter().product());
    half[axis] *= 2;
    Ok((slice_axis(&pairs.reshape(&half), axis, 0..n)?.reshape(shape), used))
}

/// Philox-4x32 with 10 rounds. A state of two has its key as the high half of its counter.
fn philox(state: &Array, shape: &[usize], is_wide: bool) -> Result<(Array, usize)> {
    let size: usize = shape.iter().product();
    let used = size.div_ceil(if is_wide { 2 } else { 4 });
    let low = Array::arange(used, DType::U64) + state.at(1);
    let high = state.at(2 % state.size()) + low.lt(state.at(1));
    let ([mut a, mut b], [mut c, mut d], mut key) =
        (words(&low), words(&high), words(&state.at(0)));
    for _ in 0..10 {
        let product =
            |x: &Array, factor: u64| Array::halves(&(x.astype(DType::U64) * Scalar::from(factor)));
        let ([high_a, low_a], [high_c, low_c]) =
            (product(&a, 0xD251_1F53), product(&c, 0xCD9E_8D57));
        (a, b, c, d) = (high_c ^ b ^ &key[0], low_c, high_a ^ d ^ &key[1], low_a);
        key = [&key[0] + 0x9E37_79B9_u32, &key[1] + 0xBB67_AE85_u32];
    }
    let columns =
        if is_wide { vec![Array::pair(&[b, a]), Array::pair(&[d, c])] } else { vec![a, b, c, d] };
    Ok((lax::reshape(&stack(columns, 1).flatten().at(..size), shape)?, used))
}
