//! Markup through a mock translator, whose word alignment is known.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::testing::mangling::seeded;

/// Like T5, it cannot spell `<`, `>` or braces.
struct Vocabulary;

impl Spelling for Vocabulary {
    fn knows(&self, _: &str) -> bool {
        false
    }

    fn can_read(&self, text: &str) -> bool {
        !text.contains(['<', '>', '{', '}'])
    }

    fn can_write(&self, text: &str) -> bool {
        self.can_read(text)
    }
}

/// Each word of an output is aligned with the source's word of the same spelling, in either case.
fn translate(source: &str, model: impl Fn(&str) -> String) -> String {
    let mut result = String::new();
    for chunk in split(source) {
        let inlines = match chunk {
            Chunk::Verbatim(text) => {
                result += text;
                continue;
            }
            Chunk::Prose(inlines) => inlines,
        };
        let segment = Segment::new(&inlines, None, &Vocabulary).unwrap();
        let text = model(&segment.text);
        let terms = Vec::from_iter(segment.terms.iter().map(|term| (term, false)));
        let share_before = |word: &Range<usize>, position| {
            let is_same = |each: &Range<usize>| {
                segment.text[each.clone()].eq_ignore_ascii_case(&text[word.clone()])
            };
            word_ranges(&segment.text)
                .find(is_same)
                .map_or(0.5, |at| f32::from(at.start < position))
        };
        let term_places = locate_terms(&text, &terms);
        let aligned =
            Aligned { text: &text, term_places: &term_places, share_before: &share_before };
        result += &segment.restore_markup(&aligned, &Escapes::for_source(source));
    }
    result
}

fn backwards(text: &str) -> String {
    Vec::from_iter(text.split_whitespace().rev()).join(" ").to_uppercase()
}

fn markup_of(text: &str) -> Vec<&str> {
    tokens(text).into_iter().map(|token| &text[token.range]).collect()
}

#[test]
fn every_kind_of_markup_is_found() {
    let kinds = r#"<b> </b> <br/> <x:y/> <0> <!--a--> &amp; &#160; &#xA0; &product; %s %1$d %(name)s %.2f %lu %@ %1 %.f %<n>d $file {%-end-%} %% %<PRIu64> {name} {0} {} {0:N2} {{name}} ${a.b} %{count} {\an8} https://a.org/b?c=1&amp;d=%20 www.a.org <https://a.org> ann.lee+x@a.co.uk"#;
    assert_eq!(markup_of(kinds), Vec::from_iter(kinds.split(' ')));
    for one in [
        r#"<a href="x>y" title='%s'>"#,
        r#"<a href="<x/>">"#,
        "https://a.org/{{ id }}/edit",
        "{{ user.name }}",
        "{n, plural, one {# file} other {# files}}",
        "<code>a <b>b</b></code>",
        r#"<span translate="no">Acme</span>"#,
    ] {
        assert_eq!(markup_of(one), [one]);
    }
    assert_eq!(
        markup_of("(See https://a.org/b_(c)). Or http://a.org."),
        ["https://a.org/b_(c)", "http://a.org"]
    );
}

#[test]
fn an_address_ends_before_an_entity() {
    assert_eq!(
        markup_of("&lt;http://a.org&gt; www.a.org&amp;"),
        ["&lt;", "http://a.org", "&gt;", "www.a.org", "&amp;"]
    );
}

#[test]
fn a_wrapped_line_break_stays_between_words() {
    assert_eq!(translate("one two\nthree", |_| "ONE TWO".into()), "ONE\nTWO");
    assert_eq!(translate("one two\nthree", |_| "ONE".into()), "ONE");
}

#[test]
fn ordinary_text_has_no_markup() {
    for text in [
        "100% sure, 50%off, 5 %.",
        "a < b > c, I <3 you",
        "R&D; Tom & Jerry",
        "a\tb\nC",
        "@ann, {see the note}",
    ] {
        assert_eq!(has_markup(text), text.starts_with("R&D"), "{text}");
    }
}

#[test]
fn tags_follow_their_words() {
    for (source, expected) in [
        ("one <b>two three</b> four five", "FIVE FOUR <b>THREE TWO</b> ONE"),
        (
            "<i>one</i> two <a href='x'>three <b>four</b></a>",
            "<a href='x'><b>FOUR</b> THREE</a> TWO <i>ONE</i>",
        ),
        (
            "  <p><b>one two</b> </p><p>three four</p>\n",
            "  <p><b>TWO ONE</b> </p><p>FOUR THREE</p>\n",
        ),
        ("one <b>{name}</b> two three", "THREE TWO <b>{name}</b> ONE"),
        ("one <code>a b</code> two", "TWO <code>a b</code> ONE"),
        ("<b>one <i>two</b> three</i>", "<b>ONE <i>TWO</b> THREE</i>"),
        ("<script>if (a < b) go()</script>%d%%", "<script>if (a < b) go()</script>%d%%"),
    ] {
        assert_eq!(translate(source, backwards), expected);
    }
}

#[test]
fn a_model_that_copies_its_input_changes_nothing() {
    for source in [
        "Copy %s to <b>%(name)s</b>, or see <a href=\"x\">https://a.org</a>.",
        "Use <tt>&lt;name&gt;</tt> &amp; &quot;this&quot; for 5&nbsp;km of R&amp;D",
        "A note<sup/> and one<x/>two, on %Y-%m-%d at 100%% <b></b>speed",
        "A line that is\n    wrapped. Another one.\n\nAnd X1 with %s",
    ] {
        assert_eq!(translate(source, str::to_owned), source);
    }
}

#[test]
fn unnumbered_arguments_keep_their_order() {
    assert_eq!(translate("%s has %d files", backwards), "FILES %s HAS %d");
    assert_eq!(translate("%1$s has %2$d files", backwards), "FILES %2$d HAS %1$s");
    let swapped = |_: &str| "ONE X1 TWO 5% THREE".into();
    let result = translate("one <a href='%s'>two</a> %d three", swapped);
    assert!(
        result.starts_with("ONE <a href='%s'>TWO</a> %d") && result.contains("5%%"),
        "{result}"
    );
}

#[test]
fn a_stand_in_that_is_dropped_or_repeated_comes_out_once() {
    assert_eq!(translate("one %s two", |_| "ONE TWO".into()), "ONE %s TWO");
    assert_eq!(translate("one %s two", |_| "ONE X1 X1 TWO X1".into()), "ONE %s TWO");
    assert_eq!(translate("one <b>%s</b> two", |_| String::new()), "<b>%s</b>");
}

#[test]
fn the_model_cannot_write_markup() {
    assert_eq!(translate("a %d b", |_| "<b> X1 & 5%s\n!".into()), "&lt;b&gt; %d &amp; 5%%s !");
    assert_eq!(translate("Tom & Jerry", backwards), "JERRY & TOM");
}

#[test]
fn an_entity_that_spells_a_word_is_read_as_its_letter() {
    assert_eq!(translate("don&#39;t caf&eacute;", str::to_owned), "don't café");
}

#[test]
fn too_many_codes_are_refused_and_deep_nesting_is_not() {
    let source = "a <b>b</b> ".repeat(2_001);
    let chunks = split(&source);
    let inlines = chunks
        .iter()
        .find_map(|chunk| if let Chunk::Prose(all) = chunk { Some(all) } else { None });
    assert!(
        Segment::new(inlines.unwrap(), None, &Vocabulary)
            .is_err_and(|error| error.to_string().contains("limit"))
    );
    let deep = "<b>a ".repeat(500) + &"</b>".repeat(500);
    assert_eq!(translate(&deep, str::to_owned).matches("b>").count(), 1_000);
}

fn fragment() -> impl Strategy<Value = String> {
    let leaves = [
        "one ",
        "two ",
        "é字 ",
        ". ",
        " ",
        "%s ",
        "{a} ",
        "&amp;",
        "&lt;",
        "&nbsp;",
        "<x/>",
        "<br/>",
        "<a b='%d'>one</a>",
    ];
    select(leaves.to_vec()).prop_map(String::from).prop_recursive(4, 24, 5, |inner| {
        let element = (select(vec!["b", "i", "p"]), prop::collection::vec(inner, 0..5));
        element.prop_map(|(name, children)| format!("<{name}>{}</{name}>", children.concat()))
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_output_is_well_formed_and_has_the_sources_markup(
        parts in prop::collection::vec(fragment(), 0..6),
        output in "(one|two|X1|X2|é|字|[ &.,<]){0,12}",
    ) {
        let source = parts.concat();
        let result = translate(&source, |_| output.clone());
        let count = |text: &str, markup: &str| text.matches(markup).count();
        for markup in ["<b>", "<i>", "<p>", "%s", "{a}", "&nbsp;", "<x/>", "<br/>"] {
            prop_assert_eq!(count(&result, markup), count(&source, markup), "{}", &result);
        }
        prop_assert!(count(&result, "&amp;") >= count(&source, "&amp;"));
        let arguments = |text: &str| Vec::from_iter(text.split('%').skip(1).map(|rest| rest.starts_with('s')));
        prop_assert_eq!(arguments(&result), arguments(&source), "{}", &result);
        let xml = format!("<r>{}</r>", result.replace("&nbsp;", " "));
        prop_assert!(roxmltree::Document::parse(&xml).is_ok(), "{}", xml);
    }

    #[test]
    fn no_text_makes_it_panic(source in r#"(<b>|</b>|<i>|</i>|[<>{}%&;/"'a1é字 \n.]|http://){0,24}"#) {
        translate(&source, backwards);
    }
}
