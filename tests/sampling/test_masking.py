import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampling.masking import mask


def filled(*shapes):
    """Each # becomes a digit, and each N one from 2 to 9."""
    digits = {"#": "0123456789", "N": "23456789"}
    return st.sampled_from(shapes).flatmap(
        lambda shape: st.tuples(*(st.sampled_from(digits.get(sign, sign)) for sign in shape)).map("".join)
    )


PHONES = filled(
    *("+1 N## ### ####", "+1-N##-###-####", "+1 (N##) ###-####", "+44 (0)20 #### ####", "+49N#########"),
    *("(N##) ###-####", "N##-###-####", "N##.###.####", "N## ### ####", "1-800-###-####", "+33 N ## ## ## ##"),
    *("020 #### ####", "07### ######", "0171/#######", "(02) #### ####"),
    *("415N#N#N#N", "1415N#N#N#N", "0171-#######", "06.12.##.##.##", "090-N###-####", "03-N###-####", "020-7946-####"),
    *("07400N#N#N#", "0171 / #######", "138 #### ####", "98765 #####"),
)
EMAILS = filled("ann#@acme.example", "B.O-Neil+##@mail.acme.co.uk", "andré_##@1##.com", "N#########@sms.example")
DATES = st.builds(
    lambda day, shape: day.strftime(shape),
    st.dates().map(lambda day: day.replace(year=2000 + 4 * (day.year % 8))),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %m %Y", "%m/%d/%Y 10:30", "%Y-%m-%d 08:15:00"]),
)
TECHNICAL = DATES | filled(
    *("E-##", "P0###", "0x########", "SPn ###### FMI #", "6E5-#####-##-##", "#####-#####", "##-#######", "###-####"),
    *("1#########", "04152-#####", "0445110###", "35#############", "P/N N#########", "N######### Hz"),
    *("2147483647", "4294967295", "3000000000", "10.0.N#.N#", "0.###.###.###", "4111 1111 1111 1112"),
    *("0 ### ### ###", "AB-N##-###-####", "part N##-###-####", "serial no. 0### ### ###"),
    *("N#.# Nm", "+N#.# V", "+N.## +N.## mm", "N##-N### rpm", "N## ### #### hours", "1 ### ### cycles", "N#Nm@N###rpm"),
    *("192.168.N#.N##", "vN.##.####", "+N#.###-N#.### V"),
)
SETTINGS = st.sampled_from(["{}", "Is {} right?", "Pump stops, {}. Why?", "({})", "see:\n{}\nthanks"])


@given(PHONES, SETTINGS)
def test_phone_numbers_are_masked(phone, setting):
    assert not any(map(str.isdigit, masked := mask(setting.format(phone)))) and "[phone]" in masked


@given(EMAILS, SETTINGS)
def test_addresses_are_masked(email, setting):
    assert mask(setting.format(email)) == setting.format("[email]")


@given(TECHNICAL, SETTINGS)
def test_codes_amounts_and_dates_stay(technical, setting):
    assert mask(setting.format(technical)) == setting.format(technical)


@given(TECHNICAL, PHONES, EMAILS)
def test_each_is_told_from_its_neighbours(technical, phone, email):
    assert mask(f"{technical}, {phone} or {email}.") == f"{technical}, [phone] or [email]."


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Call me at 4155550132 about 1155550133", "Call me at [phone] about 1155550133"),
        ("4155550132, 0171-1234567, 06.12.34.56.78, 090-1234-5678", "[phone], [phone], [phone], [phone]"),
        ("Paid with 4111 1111 1111 1111 12/27 123", "Paid with [card] 12/27 123"),
        ("5555-5555-5555-4444 or 378282246310005, 3782 822463 10005.", "[card] or [card], [card]."),
        ("Serial number 4111111111111111", "Serial number 4111111111111111"),
        ("Tel.: 555-0132", "Tel.: [phone]"),
        ("E-42 415-555-0132", "E-42 [phone]"),
        ("415 555 0132 in the morning", "[phone] in the morning"),
        ("Ask 'sean.o'neil@acme.ie'", "Ask '[email]'"),
        ("It shows an error. 415-555-0132 is my number", "It shows an error. [phone] is my number"),
        ("Wrong part. 415-555-0132", "Wrong part. [phone]"),
        ("Check the model number. 020 7946 0958", "Check the model number. [phone]"),
        ("Part no.: 415-555-0132, S/N. 415-555-0133", "Part no.: 415-555-0132, S/N. 415-555-0133"),
        ("Keep the pH 6.5 7.0 7.5 8.0", "Keep the pH 6.5 7.0 7.5 8.0"),
        ("PH 6.5-7.0 7.5-8.0, or pH 4 5 6 7 8 9 10", "PH 6.5-7.0 7.5-8.0, or pH 4 5 6 7 8 9 10"),
        ("Ph. 555 0132, tel 01.23.45.67.89", "Ph. [phone], tel [phone]"),
        ("Call on 2024-03-15", "Call on 2024-03-15"),
        ("Which O-ring 93210-37160 fits?", "Which O-ring 93210-37160 fits?"),
    ],
)
def test_the_words_around_a_number_count(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Does the oil filter 4155550132 go on the F150?",
        "Where is the 4155550132 gasket?",
        "Which O-ring (4155550132) is that?",
        "4155550132 is the right part number",
        "Is 4155550132 in stock?",
        "4155550132 was superseded by 4155550133",
        "Parts 4155550132, 4155550133 and 4155550134",
        "Teilenummer: 4155550132",
    ],
)
def test_a_bare_number_stays_if_the_words_beside_it_show_a_part(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "text",
    ["Call about the pump 4155550132", "Bad pump 4155550132 is my number", "Bad pump. 4155550132", "Ann 4155550132"],
)
def test_a_part_nearby_does_not_let_a_phone_number_through(text):
    assert mask(text) == text.replace("4155550132", "[phone]")
