#include "arch/x86_64/decoder.h"

#include "arch/interface/disassembly.h"

static ZydisDecoder decoder;

__attribute__((constructor)) static void decoder_init(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool decoder_decode(const uint8_t *bytes, size_t size, struct decoded *out)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->info, out->operands));
}

bool decoder_decode_head(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *out)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, out));
}

ZydisRegister decoder_whole_register(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static void formatter_init(ZydisFormatter *formatter)
{
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    for (size_t i = 0; i < sizeof unpadded / sizeof unpadded[0]; i++)
        ZydisFormatterSetProperty(formatter, unpadded[i], (ZyanUPointer)ZYDIS_PADDING_DISABLED);
}

size_t decoder_format(const uint8_t *bytes, size_t size, uint64_t address,
                      char text[INSTRUCTION_TEXT_SIZE])
{
    struct decoded decoded;
    ZydisFormatter formatter;
    text[0] = '\0';
    if (!decoder_decode(bytes, size, &decoded))
        return 0;
    formatter_init(&formatter);
    const ZyanStatus status = ZydisFormatterFormatInstruction(
        &formatter, &decoded.info, decoded.operands, decoded.info.operand_count_visible, text,
        INSTRUCTION_TEXT_SIZE, address, NULL);
    return ZYAN_SUCCESS(status) ? decoded.info.length : 0;
}
