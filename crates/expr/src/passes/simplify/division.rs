//! Removes the divisions that reshapes put into indices.

use super::{Linear, Ranges};
use crate::{Flags, Kind, PrimExpr};

impl Ranges {
    /// The quotient, rounded down, and the remainder of `sum` by a positive `divisor`.
    pub(super) fn divide(&self, sum: &Linear, divisor: i64) -> (Linear, Linear) {
        let (mut quotient, mut rest) = sum.split(divisor);
        // What follows is arithmetic on true integers, which holds only if nothing wraps.
        let (Some(_), Some((low, high))) = (self.of_sum(sum), self.of_sum(&rest)) else {
            return plain(&sum.to_expr(), divisor);
        };
        let multiple = low.div_euclid(divisor.into());
        if multiple == high.div_euclid(divisor.into()) {
            quotient.add_constant(multiple as i64);
            rest.add_constant((multiple as i64).wrapping_mul(-divisor));
            return (quotient, rest);
        }
        let (more, remainder) = self.divide_in_two_steps(&rest, divisor).unwrap_or_else(|| {
            // Moving the constant would hide that two divisions have the same dividend.
            if quotient.terms().is_empty() {
                (quotient, rest) = (Linear::default(), sum.clone());
            }
            plain(&rest.to_expr(), divisor)
        });
        quotient.add(&more.to_expr(), 1);
        (quotient, remainder)
    }

    /// With `0 <= b < g`, `(g*a + b) / (g*h)` is `a / h`, and the remainder is `g*(a % h) + b`.
    fn divide_in_two_steps(&self, sum: &Linear, divisor: i64) -> Option<(Linear, Linear)> {
        sum.terms().iter().find_map(|(_, factor)| {
            let g = gcd(factor.rem_euclid(divisor), divisor);
            let (a, mut b) = sum.split(g);
            let (low, high) = self.of_sum(&b)?;
            (g > 1 && low >= 0 && high < g.into() && self.of_sum(&a).is_some()).then(|| {
                let (quotient, remainder) = self.divide(&a, divisor / g);
                b.add(&remainder.to_expr(), g);
                (quotient, b)
            })
        })
    }

    /// Turns each `k*c*(x / c) + k*(x % c)` into `k*x`.
    pub fn recombine(&self, sum: &mut Linear) {
        while let Some((x, remainder, quotient, k, c)) = self.find_pair(sum) {
            sum.add_atom(&remainder, k.wrapping_neg());
            sum.add(&x, k);
            sum.add(&quotient, k.wrapping_mul(-c));
        }
    }

    fn find_pair(&self, sum: &Linear) -> Option<(PrimExpr, PrimExpr, PrimExpr, i64, i64)> {
        sum.terms().iter().find_map(|(remainder, k)| {
            let Kind::FloorMod(n) = remainder.kind() else { return None };
            let c = n.b.as_i64().filter(|c| *c > 0)?;
            let cancels = |quotient: &PrimExpr| {
                let terms = Linear::of(quotient);
                let mut divisions =
                    terms.terms().iter().filter(|(atom, _)| atom.flags().contains(Flags::DIVISION));
                divisions.all(|(atom, factor)| {
                    Some(sum.factor(atom)) == k.checked_mul(c).and_then(|n| n.checked_mul(*factor))
                })
            };
            // The quotient may have been simplified on its own.
            let written = plain(&n.a, c).0.to_expr();
            let quotient = match cancels(&written) {
                true => written,
                false => self.simplify_root(&written).filter(cancels)?,
            };
            Some((n.a.clone(), remainder.clone(), quotient, *k, c))
        })
    }
}

/// The quotient and the remainder as atoms, a division of a division being one division.
fn plain(x: &PrimExpr, divisor: i64) -> (Linear, Linear) {
    let inner = x.as_binary().and_then(|n| Some((&n.a, n.b.as_i64().filter(|by| *by > 0)?)));
    let quotient = match (x.kind(), inner) {
        (Kind::FloorDiv(_), Some((x, by))) if by.checked_mul(divisor).is_some() => {
            x.floor_div(by * divisor)
        }
        (Kind::FloorMod(_), Some((x, by))) if by % divisor == 0 => {
            plain(x, divisor).0.to_expr().floor_mod(by / divisor)
        }
        _ => x.floor_div(divisor),
    };
    let remainder = match (x.kind(), inner) {
        (Kind::FloorMod(_), Some((x, by))) if by % divisor == 0 => x.floor_mod(divisor),
        _ => x.floor_mod(divisor),
    };
    (Linear::of(&quotient), Linear::of(&remainder))
}

fn gcd(a: i64, b: i64) -> i64 {
    if a == 0 { b } else { gcd(b % a, a) }
}
