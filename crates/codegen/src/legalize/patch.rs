//! `patch`: on a rare path, a routine of the host computes some lanes one by one.

use tanjit_expr::DType;
use tanjit_expr::intrinsics::Routine;

use super::memory::Access;
use super::{Legalizer, Parts};
use crate::Result;
use crate::ir::*;
use crate::object::Symbol;

/// Where the rows start in the scratch area, after the arguments of [`patch_lanes`].
const ROWS_OFFSET: usize = 64;

impl Legalizer<'_> {
    /// `x` holds the mask, the value to mend, and one or two operands of `routine`.
    pub(super) fn patch(&mut self, routine: Routine, x: &[(Parts, DType)]) -> Result<Parts> {
        let (value, dtype) = (&x[1].0, x[1].1);
        let (lanes, width) = (value.lanes, x.iter().map(|x| x.1.size()).fold(4, usize::max));
        let row = |k: usize| {
            let address = Address::scratch((ROWS_OFFSET + k * lanes * width) as i32);
            Access::contiguous(address, width, lanes)
        };
        let mend = |this: &mut Self| {
            this.b.reserve_scratch((ROWS_OFFSET + x.len() * lanes * width) as u32);
            for (k, (parts, dtype)) in x.iter().enumerate() {
                let bits = this.raw_bits(parts.clone(), *dtype, width as u8);
                this.store_lanes(row(k), &bits, None)?;
            }
            let [driver, routine] = [patch_lanes as *const () as usize, routine.address()]
                .map(|address| this.b.symbol(Symbol::Routine(address)));
            let [lanes, width, rows] = [lanes, width, x.len()].map(|n| this.b.integer(n as i64));
            this.call_with(driver, &[routine, lanes, width, rows]);
            this.load_bits(&row(1), dtype)
        };
        let condition = self.any(x[0].0.clone());
        self.fork_for(dtype, &condition, true, mend, |_| Ok(value.clone()))
    }

    /// The values of `dtype` in the low bits of the elements of `access`.
    fn load_bits(&mut self, access: &Access, dtype: DType) -> Result<Parts> {
        let unit = self.fitted(Unit::BOOL, access.size as u8, access.lanes);
        let bits = self.load_lanes(unit, access, None)?;
        let bits = self.resize(bits, dtype.size().max(4) as u8);
        Ok(if dtype == DType::BOOL { self.low_bit(bits) } else { self.bitcast(bits, dtype) })
    }
}

/// Replaces each lane of the second row whose lane in the first is not zero by a routine's result
/// for the lanes of the other rows.
///
/// # Safety
/// `area` holds the routine, the lanes of a row, the bytes of a lane and the number of rows, and
/// from [`ROWS_OFFSET`] the rows.
unsafe extern "C" fn patch_lanes(area: *mut u8) -> u64 {
    // SAFETY: the caller's promise.
    let (routine, lanes, width, rows) = unsafe {
        let [lanes, width, rows] = area.add(8).cast::<[usize; 3]>().read();
        let rows = std::slice::from_raw_parts_mut(area.add(ROWS_OFFSET), rows * lanes * width);
        (area.cast::<extern "C" fn(u64, u64) -> u64>().read(), lanes, width, rows)
    };
    for lane in 0..lanes {
        let place = |row: usize| (row * lanes + lane) * width..(row * lanes + lane + 1) * width;
        let [is_set, a, b] = [0, 2, 3].map(|row| {
            let bytes = rows.get(place(row)).unwrap_or_default();
            bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        });
        if is_set != 0 {
            rows[place(1)].copy_from_slice(&routine(a, b).to_le_bytes()[..width]);
        }
    }
    0
}
