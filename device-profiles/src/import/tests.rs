use super::*;

fn options(addressing: Addressing) -> Options {
    Options {
        addressing,
        order: None,
        table: None,
        raw_type: None,
        columns: Vec::new(),
        sheets: Vec::new(),
        skip: Vec::new(),
        encoding: None,
        decimal_mark: None,
    }
}

fn wire() -> Options {
    options(Addressing::Wire)
}

fn modicon() -> Options {
    options(Addressing::Modicon)
}

fn ordered(order: Order) -> Options {
    Options { order: Some(order), ..wire() }
}

fn mapped(mapping: &str) -> Options {
    Options { columns: vec![mapping.parse().unwrap()], ..wire() }
}

/// Each tag as it is printed, without its braces, or else every problem.
fn outcome(csv: &str, options: &Options) -> Result<Vec<String>, String> {
    let path = Path::new("sheet.csv");
    let sheet = sheet::from_csv(csv.as_bytes(), path, options).map_err(|it| it.to_string())?;
    let imported = convert(path, &[sheet], options, Vec::new());
    let imported =
        imported.map_err(|all| String::from_iter(all.iter().map(|it| format!("{it}\n"))))?;
    crate::Profile::parse(&imported.profile, path).unwrap();
    let tags = imported.profile.lines().filter_map(|it| it.strip_circumfix("  - {", '}'));
    Ok(tags.map(str::to_owned).collect())
}

#[track_caller]
fn gives(csv: &str, options: &Options, expected: &[&str]) {
    let tags = outcome(csv, options).unwrap_or_else(|problems| panic!("{csv}\n{problems}"));
    assert_eq!(tags.len(), expected.len(), "{csv}\n{tags:#?}");
    for (tag, expected) in tags.iter().zip(expected) {
        assert!(tag.ends_with(expected), "{csv}\ngot      {tag}\nexpected {expected}");
    }
}

#[track_caller]
fn refuses(csv: &str, options: &Options, words: &str) {
    let problems = outcome(csv, options).expect_err(csv);
    assert!(problems.contains(words), "{csv}\n{problems}");
}

/// A sheet with one 16-bit register, and one more column.
fn with_cell(header: &str, cell: &str) -> String {
    format!("Name\tAddress\tType\t{header}\nt\t1\tu16\t{cell}\n")
}

#[test]
fn type_names_of_plcs_meters_and_kepware() {
    for (expected, names) in [
        ("i16", "INT|Short|int16_t|S16|SINT16|16-bit signed|signed 16 bit integer|有符号16位"),
        ("u16", "Word|UINT|INT16U|U16|Unsigned Int|16位无符号整数|Default|Bitmap|ｕｉｎｔ１６"),
        ("i32", "DINT|Long|SINT32|int32"),
        ("u32", "DWord|UDINT|Int32U|ulong|acc32"),
        ("i64", "LLong|LINT|Int64"),
        ("u64", "QWord|uint64"),
        ("f32", "REAL|Float|FLOAT32|IEEE 754 float|FP32|32位浮点数"),
        ("f64", "Double|LREAL|float64"),
        ("bcd16", "BCD"),
        ("bcd32", "LBCD|BCD32"),
        ("string, length: 10", "string[20]|STRING(20)|char[19]"),
    ] {
        for name in names.split('|') {
            let csv = format!("Name,Address,Type\nt,1,{name}");
            gives(&csv, &ordered(Order::Abcd), &[&format!("type: {expected}")]);
        }
    }
    for name in ["Date", "SINT", "float[16]", "Word Array", "uint24", "Float Swapped", "FIX2"] {
        refuses(&format!("Name,Address,Type\nt,1,{name}"), &ordered(Order::Abcd), name);
    }
    refuses("Name,Address\nt,1", &wire(), "--type");
    gives("Name,Address\nt,1", &Options { raw_type: Some(RawType::I16), ..wire() }, &["type: i16"]);
    gives("Name,Address,Type,Signed\nt,1,Integer,no", &wire(), &["type: u16"]);
    refuses(&with_cell("Signed", "yes"), &wire(), "contradicts");
}

#[test]
fn lengths_are_in_the_unit_that_the_sheet_shows() {
    let options = ordered(Order::Abcd);
    let expected = ["type: u32", "type: f32", "type: string, length: 4"];
    for [a, b, c] in [[2, 2, 4], [4, 4, 8], [32, 32, 64]] {
        let csv = format!("Name,Address,Type,Size\na,0,UINT,{a}\nb,2,float,{b}\nc,4,ASCII,{c}");
        gives(&csv, &options, &expected);
    }
    refuses("Name,Address,Type,Size\na,0,INT,2\nb,10,INT,2", &options, "registers or bytes");
    gives("Name,Address,Type,Size (bytes)\na,0,INT,2", &options, &["type: i16"]);
    refuses("Name,Address,Type,Words\na,0,int16,2", &options, "gives 2 registers");
    refuses("Name,Address,Type\na,0,float\nb,1,float", &options, "overlaps");
    for [a, b] in [["2", "4"], ["16", "32"], ["2 bytes", "2 words"]] {
        let csv = format!("Name,Address,Type,Length\na,0,int16,{a}\nb,10,int32,{b}");
        gives(&csv, &options, &["type: i16", "type: i32"]);
    }
    // The text's length is in characters, though the number's is in registers.
    for rows in ["a,0,ascii,16\nb,8,u16,1", "b,8,u16,1\na,0,ascii,16"] {
        refuses(&format!("Name,Address,Type,Length\n{rows}"), &options, "overlaps");
    }
    refuses("Name,Address,Type\na,0,uint8\nb,0,uint8", &options, "which byte");
}

#[test]
fn addresses_keep_their_notation() {
    for (cell, expected) in [
        ("2103H", "address: 0x2103, type: bool, bit: 4"),
        ("0x21aB", "address: 0x21AB, type: bool, bit: 4"),
    ] {
        gives(&format!("Name,Address,Type,Bit\nt,{cell},bit,4"), &wire(), &[expected]);
    }
    gives("Name,Address (Hex),Type\nt,0010,u16", &wire(), &["address: 0x0010, type: u16"]);
    gives("Name,Address,Type\nt,10.10,bool", &wire(), &["address: 10, type: bool, bit: 10"]);
    gives(
        "Name,Address,Type\na,400010.4,Boolean\nb,17,Boolean\nc,3x0002,Word\nd,40001.6L,String",
        &modicon(),
        &[
            "address: 400010, type: bool, bit: 4",
            "address: \"00017\", type: bool",
            "address: 30002, type: u16",
            "address: 40001, type: string, length: 3, order: BADC",
        ],
    );
    gives("Name,Address,Type\nt,4-5,uint", &ordered(Order::Abcd), &["address: 4, type: u32"]);
    refuses("Name,Address,Type\nt,0010,u16", &wire(), "decimal or hexadecimal");
    refuses("Name,Address,Type\na,10.1,bool\nb,10.1,bool", &wire(), "same bit");
    refuses("Name,Address,Type\na,40001,bool\nb,40002.3,bool", &modicon(), "names no bit");
    for cell in ["40.001", "40001[5]", "%MW100", "00A0", "", "#REF!"] {
        refuses(&format!("Address,Name,Type\n{cell},t,u16"), &modicon(), "sheet.csv:2");
    }
}

#[test]
fn plain_sheets_need_no_flags() {
    for csv in [
        "Item,Address,Type\nt,1,u16",
        "Item,Description,Address,Type\n7,t,1,u16",
        "Function,Address,Type\nt,1,u16",
        "Name,Offset,Type\nt,1,u16",
        "Name,Holding register,Type\nt,1,u16",
        "Device,Name,Address (0-based),Type,Ratio\nP1,t,1,u16,1",
        "内容,地址,类型,操作\nt,1,u16,只读",
    ] {
        gives(csv, &wire(), &["name: t, address: 1, type: u16"]);
    }
    gives("Name,Input register,Type\nt,1,u16", &wire(), &["table: input, address: 1, type: u16"]);
    gives(
        "Name,Address,Type\na,1,u16\nb,1,Coil",
        &wire(),
        &["a, address: 1, type: u16", "table: coil, address: 1, type: bool"],
    );
    refuses("Name,Address (1-based),Type\nt,1,u16", &wire(), "does not count");
    refuses("Function,Address,Type\nRead analog inputs,1,u16", &wire(), "one table");
}

#[test]
fn two_address_columns_must_agree() {
    gives("Name,Hex,Dec,Type\nt,10,16,u16", &wire(), &["address: 0x10, type: u16"]);
    let csv = "Name,Address,PLC Address,Type\nt,0,30001,u16";
    gives(csv, &modicon(), &["address: 30001, type: u16"]);
    refuses(csv, &wire(), "`Address` and `PLC Address`");
    refuses("Name,Address,Offset,Type\na,40002,1,u16\nb,40005,4,u16", &modicon(), "`Offset`");
}

#[test]
fn tables_come_from_names_codes_and_headings() {
    let input = "table: input, address: 1, type: u16";
    for (header, cell) in
        [("FC", "4"), ("功能码", "04H"), ("Table", "3x"), ("Area", "Input Register (3x)")]
    {
        gives(&with_cell(header, cell), &wire(), &[input]);
    }
    gives(&with_cell("Function code", "03/06/16"), &wire(), &["name: t, address: 1, type: u16"]);
    gives("Name,Address,Type,Data type\nt,1,Input,u16", &wire(), &[input]);
    refuses(&with_cell("Register type", "4"), &wire(), "=function");
    refuses(&with_cell("FC", ""), &wire(), "states no table");
    refuses("Name,Address,Type,FC\nt,40001,u16,4", &modicon(), "holding table");
    refuses("Name,Address,Type\nt,1,bool", &wire(), "may be a coil");
    let csv = "Input registers\nName,Address,Type\na,1,u16\nHolding registers,,\nb,1,u16";
    gives(csv, &wire(), &[input, "name: b, address: 1, type: u16"]);
    refuses(csv, &Options { table: Some(Table::Holding), ..wire() }, "unlike --table");
}

#[test]
fn factors_in_every_spelling() {
    for (header, cell, expected) in [
        ("Scale", "0.1", "scale: 0.1"),
        ("Scale", "0,001", "scale: 0.001"),
        ("Multiplier", "×10", "scale: 10"),
        ("Factor", "x0.01", "scale: 0.01"),
        ("Scaling", "1/10", "divisor: 10"),
        ("Scaling", "÷100", "divisor: 100"),
        ("Gain", "1E-3", "scale: 0.001"),
        ("倍率", "10⁻²", "scale: 0.01"),
        ("Transform", "scale(0.1)", "scale: 0.1"),
        ("Formula", "raw * 0.1 − 40", "scale: 0.1, offset: -40"),
        ("Formula", "x-40", "u16, offset: -40"),
        ("Divider", "10", "divisor: 10"),
        ("小数位", "2", "scale: 0.01"),
        ("Resolution", "0.1 °C", "scale: 0.1, unit: °C"),
        ("Offset", "-273.15", "offset: -273.15"),
        ("Unit", "0.01Hz", "scale: 0.01, unit: Hz"),
        ("Unit", "10 W", "scale: 10, unit: W"),
        ("Unit", "m³/h", "u16, unit: m³/h"),
        ("Unit", "1/min", "u16, unit: \"1/min\""),
        ("Unit", "None", "u16"),
        ("Scale", "-", "u16"),
        ("Invalid", "0x8000, FFFFH", "invalid: [0x8000, 0xffff]"),
        ("States", "0=Off; 1=Run", "states: {0: \"Off\", 1: Run}"),
        ("Bits", "7..4", "bits: 7-4"),
    ] {
        gives(&with_cell(header, cell), &wire(), &[expected]);
    }
    gives(&with_cell("Unit\tScale", "0.1V\t0.1"), &wire(), &["u16, scale: 0.1, unit: V"]);
    refuses(&with_cell("Unit\tScale", "0.1V\t0.01"), &wire(), "disagrees");
}

#[test]
fn what_could_change_a_value_is_named() {
    for (header, cell, words) in [
        ("CT ratio", "40", "`CT ratio`"),
        ("", "0.1", "`#4`"),
        ("Scale", "100", "Scale=divisor"),
        ("Range", "0.0 to 99.9", "`Scale`"),
        ("Range", "-40~125", "`Type`"),
        ("Category", "Input register", "Category=table"),
        ("Notes", "read with function code 04", "`Table`"),
        ("Gain", "10", "Gain=divisor"),
        ("Scale factor", "-1", "=exponent"),
        ("Precision", "2", "=decimals"),
        ("Multiplier", "1,000", "--decimal-mark"),
        ("Multiplier", "0", "zero"),
        ("Scale", "V_SF", "`V_SF`"),
        ("Scale", "10%", "`10%`"),
        ("Transform", "scale_reg(ct)", "scale_reg"),
        ("Scaling", "Square Root", "Square Root"),
        ("Unit", "V*10", "`V*10`"),
        ("Unit", "Vx10", "`Vx10`"),
        ("Unit", "kWh/100", "`kWh/100`"),
        ("Format", "FIX2", "`Format`"),
        ("Raw Max", "4095", "lacks"),
        ("Description", "Temperature x10", "`Scale`"),
        ("Remarks", "in 0.1 V", "`Scale`"),
        ("备注", "实际值需除以10", "`Scale`"),
        ("Notes", "signed", "`Type`"),
        ("Notes", "offset -40", "`Offset`"),
        ("Notes", "0x7FFF = sensor fault", "`Invalid`"),
    ] {
        refuses(&with_cell(header, cell), &wire(), words);
    }
    refuses(&with_cell("Multiplier\tNotes", "10\tdivide by 10"), &wire(), "`Divisor`");
    refuses("Name,Address,Type\nt,1,u16\nAll values are x10", &wire(), "sheet.csv:3");
    refuses("Name,Address,Type,Slave\na,1,u16,1\nb,1,u16,2", &wire(), "several devices");
    for remark in ["max 100", "see 0x100", "since 2024/10/01", "firmware v0.1", "unsigned"] {
        gives(&with_cell("Notes", remark), &wire(), &[""]);
    }
}

#[test]
fn the_user_settles_doubts() {
    gives(&with_cell("Gain", "10"), &mapped("gain=divisor"), &["divisor: 10"]);
    gives(&with_cell("SF", "-2"), &mapped("SF=exponent"), &["scale: 0.01"]);
    gives(&with_cell("", "p. 7"), &mapped("#4=ignore"), &["u16"]);
    gives(&with_cell("Notes", "x10"), &mapped("Notes=description"), &["u16, description: x10"]);
    refuses(&with_cell("Gain", "0.1"), &mapped("Gian=divisor"), "did you mean `Gain`");
    let comma = Options { decimal_mark: Some(','), ..wire() };
    gives(&with_cell("Divisor", "1.000"), &comma, &["divisor: 1000"]);
    gives(&with_cell("Divisor\tOffset", "1.000\t0,5"), &wire(), &["divisor: 1000, offset: 0.5"]);
}

#[test]
fn two_point_scaling_with_clamps_and_negation() {
    let sheet = |row| {
        format!(
            "Tag Name,Address,Data Type,Scaling,Raw Low,Raw High,Scaled Low,Scaled High,\
             Clamp Low,Clamp High,Negate Value\nt,40001,Word,{row}"
        )
    };
    let ranges = "raw_range: [0, 4095], scaled_range";
    gives(
        &sheet("Linear,0,4095,0,10,1.0,1,0.0"),
        &modicon(),
        &[&format!("{ranges}: [0, 10], clamp: both")],
    );
    gives(
        &sheet("Linear,0,4095,0,10,1,0,1"),
        &modicon(),
        &[&format!("{ranges}: [0, -10], clamp: high")],
    );
    gives(&sheet("None,0,4095,0,10,1,0,0"), &modicon(), &["u16"]);
    gives(&sheet(",,,,,,,"), &modicon(), &["u16"]);
    refuses(&sheet(",0,4095,0,10,,,"), &modicon(), "Linear or None");
    refuses(&sheet("Linear,0,,0,10,,,"), &modicon(), "lacks");
}

#[test]
fn an_order_is_stated_or_asked_for() {
    let sheet = |header, cell| format!("Name,Address,Type,{header}\nt,1,float,{cell}");
    for (header, cell, expected) in [
        ("Byte order", "Big Endian", "f32"),
        ("Byte order", "CD AB", "order: CDAB"),
        ("Byte order", "Little endian (DCBA)", "order: DCBA"),
        ("Word order", "LSW/MSW", "order: CDAB"),
        ("Word order", "little", "order: CDAB"),
        ("Word swap", "yes", "order: CDAB"),
        ("Word swap", "no", "f32"),
        ("Byte order,Word order", "big,little", "order: CDAB"),
        ("Byte order,Word order", "little,big", "order: BADC"),
        ("Byte swap,Word swap", "1,1", "order: DCBA"),
        ("Notes", "low word first", "order: CDAB, description: low word first"),
    ] {
        gives(&sheet(header, cell), &wire(), &[expected]);
    }
    for (header, cell) in [("Unit", "V"), ("Order", ""), ("Order", "little"), ("Byte swap", "no")] {
        refuses(&sheet(header, cell), &wire(), "--order");
    }
    refuses(&sheet("Order", "4321"), &wire(), "`4321`");
    gives(&sheet("Order", "ABCD"), &ordered(Order::Cdab), &["order: ABCD"]);
    gives("Name,Address,Type\nt,1,Float (CD AB)", &wire(), &["type: f32, order: CDAB"]);
    refuses("Name,Address,Type,Order\nt,1,Float CDAB,ABCD", &wire(), "the type says CDAB");
    let titled = format!("# 32-bit values: low word first\n{}", sheet("Unit", "V"));
    gives(&titled, &wire(), &["order: CDAB, unit: V"]);
    refuses(&titled, &ordered(Order::Abcd), "unlike --order");
    let counter = "Name,Address,Type,Transform\nt,1,uint32,mod10k(True)";
    gives(counter, &wire(), &["type: mod10k, order: CDAB"]);
}

#[test]
fn names_become_legal_and_different() {
    let long = "温".repeat(30);
    let csv = format!(
        "Name,Address,Type\nOil temp.,1,u16\noil temp,2,u16\nLevel,3,u16\n1#泵,4,u16\n,5,u16\n\
         \"a: {{b}}, \"\"c\"\"\",6,u16\n{long},7,u16\n{long},8,u16"
    );
    let tags = outcome(&csv, &wire()).unwrap();
    let names = Vec::from_iter(tags.iter().map(|tag| &tag[6..tag.find(',').unwrap()]));
    assert_eq!(
        names[..6],
        ["Oil_temp", "oil_temp_2", "machine_Level", "tag_1_泵", "holding_5", "a_b_c"]
    );
}

#[test]
fn rows_that_hold_no_value_are_left_out() {
    let csv = "Name,Address,Type,R/W\n; a comment, with, many commas\na,1,u16,R\nName,Address,Type,R/W\n\
               Reserved,2,,\n,3,,\nreset,4,u16,W\nMotor,,,\nb,5,u16,R/W";
    gives(csv, &wire(), &["a, address: 1, type: u16", "b, address: 5, type: u16"]);
    refuses("Name,Address,Type", &wire(), "no register");
    refuses("a,1,u16\nb,2,u16", &wire(), "header row");
}
