//! The list of commands in `-h`, in groups.

/// Any other command is listed last.
const GROUPS: [(&str, &str); 5] = [
    ("Every day", "review loop status show story"),
    ("Setting up", "init test doctor"),
    (
        "More ways to review and fix",
        "diff-from fix audit ingest brief submit",
    ),
    ("The owner's decisions", "accept dismiss sign-off grant"),
    ("Records and teams", "log stats eval sync verify"),
];

pub fn grouped(program: clap::Command) -> clap::Command {
    let is_grouped = |name: &&str| {
        GROUPS
            .iter()
            .any(|(_, names)| names.split(' ').any(|own| own == *name))
    };
    let others = Vec::from_iter(
        program
            .get_subcommands()
            .map(clap::Command::get_name)
            .filter(|name| !is_grouped(name)),
    )
    .join(" ");
    let style = program.get_styles().get_header();
    let mut list = String::new();
    for (heading, names) in GROUPS.into_iter().chain([("Plumbing", others.as_str())]) {
        list += &format!("{style}{heading}:{style:#}\n");
        for command in names
            .split(' ')
            .filter_map(|name| program.find_subcommand(name))
        {
            list += &format!(
                "  {:<13}{}\n",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
        list += "\n";
    }
    let options = format!("{style}Options:{style:#}");
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}{options}\n{{options}}{{after-help}}"
    ))
}
