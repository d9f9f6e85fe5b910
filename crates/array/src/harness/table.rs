//! The table of primitives for the manual.

use tanjit_core::{
    BatchRule, ExpandRule, JointJvpRule, JvpRule, Primitive, Result, TransposeRule, VjpRule, error,
    with_backend,
};
use tanjit_loops::Lowering;

use super::{Listed, backends, trials};
use crate::stablehlo::StableHloRule;

/// A Markdown table with each primitive's meaning, dtypes, rules and StableHLO operation.
pub fn table(primitives: &[&'static dyn Listed]) -> Result<String> {
    let mut text = String::from("| primitive | meaning | dtypes | rules | StableHLO |\n");
    text.push_str("| --- | --- | --- | --- | --- |\n");
    for &listed in primitives {
        let (name, trials) = (listed.name(), with_backend(&backends()[0], || trials(listed))?);
        let first_use = trials.iter().find_map(|trial| trial.uses_of(name).pop());
        let (_, equation) =
            first_use.ok_or_else(|| error!(MissingRule, "no case binds `{name}`"))?;
        let primitive = &**equation.primitive();
        let stablehlo = match primitive.rule::<dyn ExpandRule>() {
            Some(_) => "its expansion",
            None => primitive.rule::<dyn StableHloRule>().map_or("none", StableHloRule::name),
        };
        let (dtypes, rules) = (listed.dtypes().to_string(), rules(primitive));
        let cells = [&format!("`{name}`"), listed.meaning(), &dtypes, &rules, stablehlo];
        let cells = cells.map(|cell| cell.replace('|', "\\|").replace('\n', " "));
        text.push_str(&format!("| {} |\n", cells.join(" | ")));
    }
    Ok(text)
}

fn rules(primitive: &(dyn Primitive + 'static)) -> String {
    let jvp = primitive.rule::<dyn JvpRule>().is_some();
    let rules = [
        ("jvp", jvp || primitive.rule::<dyn JointJvpRule>().is_some()),
        ("vjp", primitive.rule::<dyn VjpRule>().is_some()),
        ("transpose", primitive.rule::<dyn TransposeRule>().is_some()),
        ("batch", primitive.rule::<dyn BatchRule>().is_some()),
        ("kernel", primitive.rule::<dyn Lowering>().is_some()),
        ("expansion", primitive.rule::<dyn ExpandRule>().is_some()),
    ];
    Vec::from_iter(rules.iter().filter(|(_, present)| *present).map(|(rule, _)| *rule)).join(", ")
}
