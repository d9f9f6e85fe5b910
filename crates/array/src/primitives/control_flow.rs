//! The test cases of the loops and branches, whose rules are in `control`.

use crate::control::{checkpoint, scan, scan_reverse, switch, while_loop};
use crate::define::DTypes;
use crate::harness::{Case, Listing};
use crate::{Array, where_};

pub static SCAN: Listing = Listing {
    name: "scan",
    meaning: "Carries a state along the first axis of arrays, and stacks what each step gives.",
    cases: || {
        let step = |carry: Array, row: Array| (carry.maximum(&row), carry * row);
        let run = move |x: &[Array], reverse| {
            let start = Array::ones(&x[0].shape()[1..], x[0].dtype());
            let (last, rows) =
                if reverse { scan_reverse(step, start, &x[0]) } else { scan(step, start, &x[0]) };
            Ok([last, rows])
        };
        let [forward, backward] = [false, true].map(|reverse| Case::new(move |x| run(x, reverse)));
        let stated = backward.clone().on([[5, 2, 3]]).gives(Array::scalar(5)).gives([15, 6, 3]);
        vec![forward.min_rank(1), backward.min_rank(2).dtypes(DTypes::FLOAT), stated]
    },
};

pub static WHILE: Listing = Listing {
    name: "while",
    meaning: "Repeats a step for as long as a condition holds.",
    cases: || {
        let raised = |x: &[Array]| {
            let rounds = x[0].real().gt(0).sum() % 3;
            let step = |(left, y): (Array, Array)| (left - 1, &y * &x[0]);
            Ok(while_loop(|(left, _)| left.gt(0), step, (rounds, &x[0])).1)
        };
        let power = Case::new(raised).forward_only();
        vec![power.clone(), power.on([[2, -1, 3]]).gives([8, -1, 27])]
    },
};

pub static SWITCH: Listing = Listing {
    name: "switch",
    meaning: "Runs the branch at an index.",
    cases: || {
        let choose = |x: &[Array]| {
            let index = x[0].real().gt(0).sum() % 3;
            let lesser = || where_(x[0].lt(&x[1]), &x[0], &x[1]);
            Ok(switch(index, &[&|| &x[0] * &x[1], &|| x[1].clone(), &lesser]))
        };
        vec![Case::new(choose).operands(2), Case::new(choose).on([[1, 5], [3, 2]]).gives([1, 2])]
    },
};

pub static CHECKPOINT: Listing = Listing {
    name: "checkpoint",
    meaning: "Calls a function that reverse mode runs again instead of storing its steps.",
    cases: || {
        let cubed = Case::new(|x| Ok(checkpoint(|x: &Array| x * x * x)(&x[0])));
        vec![cubed.clone(), cubed.on([[2.0]]).gives([8.0]).gradient([12.0])]
    },
};
