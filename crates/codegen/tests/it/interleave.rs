//! Groups of strided accesses, as the pass `interleave` leaves them.

use tanjit_expr::{Buffer, DType, Flags, PrimExpr, Stmt, Var, passes};

use crate::harness::*;

const VECTOR_BYTES: [usize; 3] = [16, 32, 64];

/// Checks the machine code of what the pass makes of `body` against the evaluator on `body`, and
/// tells whether no strided access was left.
fn check(program: &Program, body: &Stmt) -> bool {
    let removes_all = |vector_bytes| {
        let rewritten = passes::interleave(body, vector_bytes).unwrap();
        program.check_rewrite(body.clone(), rewritten.clone());
        !rewritten.flags().contains(Flags::STRIDED)
    };
    VECTOR_BYTES.map(removes_all) == [true; 3]
}

/// Copies these columns of a matrix to arrays of their own, and other arrays to the same columns
/// of another matrix. Each matrix just holds the elements in use.
fn copy_columns(dtype: DType, stride: i64, columns: &[i64], rows: usize) -> bool {
    let (mut program, mut random) = (Program::default(), Random(3));
    let last_row = (rows as i64 - 1) * stride;
    let length = (last_row.abs() + columns[columns.len() - 1] + 1) as usize;
    let name = format!("columns {columns:?} of {dtype}x{rows} with stride {stride}");
    let source = program.array(&random.scalars(dtype, length));
    let target = program.output(format!("the stored {name}"), dtype, length);
    let first = Var::new("first", DType::I64);
    let hidden = program.array(&[(-last_row).max(0).into()]).load([PrimExpr::index(0)]);
    let mut body = vec![Stmt::bind(&first, hidden)];
    for &column in columns {
        let index = [PrimExpr::ramp(&first + column, stride, rows)];
        let values = program.array(&random.scalars(dtype, rows)).load(run_of(0, rows));
        body.push(program.observe(format!("the loaded {name}"), source.load(index.clone())));
        body.push(Stmt::store(&target, index, values));
    }
    check(&program, &Stmt::block(body))
}

const DTYPES: [DType; 5] = [DType::BOOL, DType::I8, DType::U16, DType::F32, DType::I64];

#[test]
fn a_short_last_axis() {
    for (dtype, stride) in DTYPES.into_iter().flat_map(|d| [2, 3, 4, 5, 6, 7, 20].map(|s| (d, s))) {
        let columns: Vec<i64> = (0..stride).collect();
        for rows in [3, 16, 27] {
            let removes_all = copy_columns(dtype, stride, &columns, rows);
            // In pieces of two lanes of eight bytes, an odd column is left over.
            assert!(removes_all || stride > 3 && stride % 2 == 1, "{dtype} {stride} {rows}");
        }
    }
}

#[test]
fn blocks_of_a_transpose() {
    for (dtype, width) in DTYPES.into_iter().flat_map(|d| [2, 3, 13, 16].map(|w| (d, w))) {
        let columns: Vec<i64> = (0..width).collect();
        for (stride, rows) in [(37, 2), (37, 32), (-17, 13)] {
            let removes_all = copy_columns(dtype, stride, &columns, rows);
            assert!(removes_all || width % 2 == 1, "{dtype} {width} {rows}");
        }
    }
}

#[test]
fn rows_that_are_a_page_apart_move_whole() {
    let columns: Vec<i64> = (0..16).collect();
    assert!([13, 16].into_iter().all(|rows| copy_columns(DType::F32, 1024, &columns, rows)));

    let x = Program::default().array(&Random(1).scalars(DType::F32, 1));
    let loads = |stride: i64| {
        let sum =
            (0..16).map(|column| x.load([PrimExpr::ramp(column, stride, 16)])).reduce(|a, b| a + b);
        let body = Stmt::bind(&Var::new("sum", sum.as_ref().unwrap().ty()), sum.unwrap());
        passes::interleave(&body, 64).unwrap().to_string().matches("ramp").count()
    };
    assert_eq!([loads(1000), loads(1024)], [32, 16]);
}

#[test]
fn gaps_are_not_written() {
    for dtype in DTYPES {
        for stride in [3, 4, 7, 12, -3] {
            for columns in [&[0, 1][..], &[0, 2], &[0, 1, 3, 4, 6], &[0, 2, 4, 6, 8, 10]] {
                copy_columns(dtype, stride, columns, 8);
            }
        }
    }
}

#[test]
fn an_update_in_place_is_one_group_of_loads_and_one_of_stores() {
    let mut program = Program::default();
    let points = program.array(&Random(1).scalars(DType::F32, 48));
    let points = points.reinterpret(DType::F32, &[16, 3]);
    let double = |axis| {
        let index = [PrimExpr::ramp(0, 1, 16), PrimExpr::index(axis)];
        Stmt::store(&points, index.clone(), points.load(index) * 2.0)
    };
    assert!(check(&program, &Stmt::block((0..3).map(double))));
}

/// Loads and stores of two arrays in any order, which often depend on one another, through an index
/// that is sometimes bound again.
#[test]
fn dependences_are_kept() {
    for seed in 0..200 {
        let (mut program, mut random) = (Program::default(), Random(seed));
        let arrays = [0, 1].map(|_| program.array(&random.scalars(DType::I32, 80)));
        let (first, stride) = (Var::new("first", DType::I64), random.pick(&[2, 3, 4, 8]));
        let place = |random: &mut Random| -> (Buffer, [PrimExpr; 1]) {
            let step = if random.below(12) == 0 { 1 } else { stride };
            let offset = random.below(stride as usize + 2) as i64;
            (random.pick(&arrays), [PrimExpr::ramp(&first + offset, step, 8)])
        };
        let rest = (0..12).map(|_| {
            let ((source, from), (target, to)) = (place(&mut random), place(&mut random));
            match random.below(12) {
                0 => Stmt::bind(&first, &first + 1),
                1..5 => program.observe(format!("a load of seed {seed}"), source.load(from)),
                5..8 => Stmt::store(&target, to, random.below(1000) as i64),
                _ => Stmt::store(&target, to, source.load(from) + 1),
            }
        });
        let body = Stmt::block([Stmt::bind(&first, 0)].into_iter().chain(rest));
        check(&program, &body);
    }
}
