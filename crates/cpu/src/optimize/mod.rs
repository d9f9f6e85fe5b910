//! Decides which arrays exist, how each is computed, and which of them share memory.

mod alias;
mod band;
mod batched;
mod finish;
mod inline;
mod postpone;
mod prune;
mod transpose;

use tanjit_expr::Result;

pub(crate) use self::alias::{Aliases, Place};
use tanjit_loops::program::{Block, Program, Symbols};

pub(crate) fn optimize(program: &mut Program) -> Result<Aliases> {
    prune::prune(program);
    if batched::tile_loops(&mut program.body, 0, &mut program.symbols)? {
        prune::prune(program);
    }
    inline::inline(program)?;
    rewrite_stages(&mut program.body, &mut program.symbols)?;
    postpone::postpone_updates(&mut program.body);
    Ok(alias::alias(program))
}

fn rewrite_stages(block: &mut Block, symbols: &mut Symbols) -> Result<()> {
    finish::finish_products(block, symbols)?;
    for mut step in std::mem::replace(block, Block::with_capacity(block.len())) {
        step.blocks_mut().into_iter().try_for_each(|inner| rewrite_stages(inner, symbols))?;
        let after = band::split_off_band(&mut step, symbols)?;
        block.extend(transpose::cut_into_squares(&mut step, symbols)?);
        block.push(step);
        block.extend(after);
    }
    Ok(())
}
